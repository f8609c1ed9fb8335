export const sharing = {
  share: ["Share", "Partager"],
  print: ["Print", "Imprimer"],
  export: ["Download", "Télécharger"],
  withTranscript: ["Include the transcript", "Inclure la transcription"],
  alwaysShared: [
    "The answer, the dissent, the report and the sources are always included.",
    "La réponse, le désaccord, le rapport et les sources sont toujours inclus.",
  ],
  link: ["Read-only link", "Lien en lecture seule"],
  links: ["Read-only links", "Liens en lecture seule"],
  noLinks: ["No debate is shared.", "Aucun débat n’est partagé."],
  linkMeans: [
    "Anyone who has the link can read this debate without signing in. It shows quoted passages, but not whole attachments or earlier questions.",
    "Toute personne qui a le lien peut lire ce débat sans se connecter. Il montre les passages cités, mais ni les pièces jointes entières ni les questions précédentes.",
  ],
  noLinkIfPrivate: [
    "A private debate cannot have a link. Send a file instead.",
    "Un débat privé ne peut pas avoir de lien. Envoyez plutôt un fichier.",
  ],
  linksOff: [
    "Links are turned off on this server. Send a file instead.",
    "Les liens sont désactivés sur ce serveur. Envoyez plutôt un fichier.",
  ],
  noLinkForReaders: [
    "You need the write permission to create a link.",
    "Il vous faut la permission d’écriture pour créer un lien.",
  ],
  inDays: ["In {count} day|In {count} days", "Dans {count} jour|Dans {count} jours"],
  createLink: ["Create a link", "Créer un lien"],
  linkShownOnce: [
    "Copy the link now. It will not be shown again.",
    "Copiez le lien maintenant. Il ne sera plus affiché.",
  ],
  linkToReport: ["Report only", "Rapport seul"],
  linkWithTranscript: ["With the transcript", "Avec la transcription"],
  linkUntil: ["Until {time}", "Jusqu’au {time}"],
  linkForEver: ["No expiry", "Sans expiration"],
  revokeLink: ["Revoke the link of {time}", "Révoquer le lien du {time}"],
  deleteSure: ["Delete “{name}”? This cannot be undone.", "Supprimer « {name} » ? C’est irréversible."],
  goes: ["What is deleted", "Ce qui est supprimé"],
  stays: ["What is kept", "Ce qui est conservé"],
  "goes.debate": [
    "The question, the transcript, the verdict and the text of its sources, with any copy in the archive",
    "La question, la transcription, le verdict et le texte de ses sources, avec leur copie éventuelle dans l’archive",
  ],
  "goes.files": ["Its copy of the attachments: {names}", "Sa copie des pièces jointes : {names}"],
  "goes.links": [
    "Its read-only link|Its {count} read-only links",
    "Son lien en lecture seule|Ses {count} liens en lecture seule",
  ],
  "goes.table": ["The uploaded table and its answers", "Le tableau envoyé et ses réponses"],
  "goes.rows": [
    "The debate of each row: you will pay again if you ask again",
    "Le débat de chaque ligne : reposer la question sera de nouveau payant",
  ],
  "stays.followUps": [
    "Its follow-up, with its own copy of this question and this verdict. Delete it too to remove those.|Its {count} follow-ups, each with its own copy of this question and this verdict. Delete them too to remove those.",
    "Sa question de suivi, avec sa propre copie de cette question et de ce verdict. Supprimez-la aussi pour les effacer.|Ses {count} questions de suivi, chacune avec sa copie de cette question et de ce verdict. Supprimez-les aussi pour les effacer.",
  ],
  "stays.followUpsAndFiles": [
    "Its follow-up, with its own copy of this question, this verdict and the attachments that it inherited. Delete it too to remove those.|Its {count} follow-ups, each with its own copy of this question, this verdict and the attachments that it inherited. Delete them too to remove those.",
    "Sa question de suivi, avec sa propre copie de cette question, de ce verdict et des pièces jointes reprises. Supprimez-la aussi pour les effacer.|Ses {count} questions de suivi, chacune avec sa copie de cette question, de ce verdict et des pièces jointes reprises. Supprimez-les aussi pour les effacer.",
  ],
  "stays.parent": ["The earlier debate that it follows", "Le débat précédent auquel il fait suite"],
  "stays.row": [
    "The row and its answer, in the table of its batch",
    "La ligne et sa réponse, dans le tableau de son lot",
  ],
  "stays.sharedRows": [
    "The debates of rows that are also in another of your tables",
    "Les débats des lignes communes à un autre de vos tableaux",
  ],
  "stays.cost": [
    "Its cost, which still counts in the month’s spending and budget",
    "Son coût, qui compte toujours dans les dépenses et le budget du mois",
  ],
  "stays.searches": [
    "Its searches, in the server’s cache until they expire",
    "Ses recherches, dans le cache du serveur jusqu’à leur expiration",
  ],
  "stays.elsewhere": [
    "Files that were downloaded, backups, and whatever the models’ providers keep",
    "Les fichiers téléchargés, les sauvegardes, et ce que gardent les fournisseurs des modèles",
  ],
} as const;
