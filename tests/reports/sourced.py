"""Debates with sources, councils and research, built event by event."""

import hashlib

from hemicycle.core import events as e
from hemicycle.core.call import ToolCall, ToolResult
from hemicycle.core.debate import Position, Usage
from hemicycle.core.details import (
    Claim,
    CouncilDetails,
    Dossier,
    NeutralCard,
    Pass,
    Rank,
    ResearchDetails,
    Route,
)
from hemicycle.core.source import Evidence, Fact, Source
from hemicycle.core.verdict import Tally
from tests.reports.debates import BEGAN, Script

COUNCIL = dict.fromkeys(["router", "empiricist"], "") | {"adversary": "A", "pragmatist": "B", "divergent": "C"}
COUNCIL |= {"systematist": "D"} | dict.fromkeys(["clerk", "chair", "editor"], "")
RESEARCH = dict.fromkeys(["planner", "researcher", "fact-checker", "analyst", "critic", "writer"], "")
MODELS = {"adversary": "Birch", "chair": "Birch", "writer": "Birch", "router": "Cedar", "editor": "Cedar"}
NOTICE = Evidence(source="S1", quote="Either party may terminate on ninety days' notice.", verified=True, page=12)
INVENTED = Evidence(source="S1", quote="No penalty is due on early termination.")
CAP = Evidence(source="S2", quote="A penalty may be reduced by the court.", verified=True)
FALSE_CLAIM = "The lease renews for nine years."
SHORT = """**Yes, with notice**

- Ninety days' notice is enough [S1 p. 12].
- A court may reduce the penalty [S2].

**Objection:** the penalty may equal a year's rent.

**Next step:** send the notice by registered post."""


def source(number, kind="attachment", title="lease.pdf", address=None, **fields):
    digest = hashlib.sha256(str(number).encode()).hexdigest()
    known = {"retrieved_at": BEGAN, "sha256": digest, "characters": 9000}
    return Source(id=f"S{number}", kind=kind, title=title, address=address or title, **known | fields)


def result(number):
    return source(number, "search_result", f"Ending a lease, part {number}", f"https://example.org/lease/{number}")


def attach(script, results=12):
    """A long file, with pages 41 to 43 blank and the last 20 never read, and what a search gave."""
    lease = source(1, pages=300, pages_without_text=[41, 42, 43], caveats=["Its images were not read."])
    script.add(e.SourceAdded, source=lease).add(e.PhaseStart, phase="reading")
    for first in range(1, 281, 20):
        note = Fact(statement=f"Clause {first} sets a delay.", evidence=NOTICE.model_copy(update={"page": first}))
        pages = list(range(first, first + 20))
        script.add(e.SourceRead, source_id="S1", coverage="notes", pages=pages, notes=[note], sections=15)
    for number in range(2, 2 + results):
        script.add(e.SourceAdded, source=result(number))
    return script


def searches(query="lease penalty"):
    """A search that found three sources, and a page that could not be fetched."""
    calls = [
        ToolCall(id="1", name="web_search", arguments={"query": query}),
        ToolCall(id="2", name="fetch_page", arguments={"url": "https://example.org/gone"}),
    ]
    results = [
        ToolResult(call_id="1", name="web_search", sources=["S2", "S3", "S4"]),
        ToolResult(call_id="2", name="fetch_page", error="The page answered 404."),
    ]
    return {"tool_calls": calls, "tool_results": results}


def documented(language="en", quotes=(NOTICE,), by_seat=(CAP,), **verdict):
    script = attach(Script("Can we end the lease early?", language, seats="AB")).next_round().begin("A")
    used = searches()
    for call, given in zip(*used.values(), strict=True):
        script.add(e.ToolCalled, participant_id="acme/Alder", round=0, call=call, result=given)
    script.ballots[0]["acme/Alder"] = "Yes"
    script.end("A", position=Position(answer="Yes", evidence=list(by_seat)), **used).turn("B", "Yes")
    said = {"summary": "The lease allows it.", "report": "Notice is enough [S1 p. 12; S3], and no fee is due [S99?]."}
    return script.verdict("Yes", evidence=list(quotes), **said | verdict)


class Roles(Script):
    def __init__(self, details, language="en"):
        super().__init__("Can we end the lease early?", language)
        self.details, self.at = details, {}
        self.letters = COUNCIL if details.protocol == "council" else RESEARCH
        changes = {"protocol": details.protocol, "details": details, "participants": [*map(self.role, self.letters)]}
        self.events = [self.events[0].model_copy(update=changes)]

    def role(self, role, model=None):
        model = model or MODELS.get(role, "Alder")
        names = {"display_name": model, "persona": role.capitalize(), "label": self.letters[role]}
        return e.Speaker(id=role, role=role, model=f"acme/{model}", provider="acme", **names)

    def phase(self, phase, number=0, **fields):
        self.at = {"phase": phase, "round": number}
        return self.add(e.PhaseStart, **self.at, **fields)

    def start(self, role, turn="", model=None):
        return self.add(e.TurnStart, participant=self.role(role, model), turn=f"{self.at['phase']}{turn}", **self.at)

    def speak(self, role, content="", turn="", model=None, **fields):
        who, usage = self.role(role, model), Usage(calls=1, input_tokens=900, output_tokens=300, cost_usd=0.002)
        self.start(role, turn, model)
        self.add(e.CallMade, participant_id=role, model=who.model, round=self.at["round"], usage=usage)
        for call, given in zip(fields.get("tool_calls", []), fields.get("tool_results", []), strict=True):
            self.add(e.ToolCalled, participant_id=role, round=self.at["round"], call=call, result=given)
        said = {"turn": f"{self.at['phase']}{turn}", "content": content, **self.at, **fields}
        return self.add(e.TurnEnd, participant_id=role, participant=who, **said)

    def learn(self, **changes):
        self.details = self.details.model_copy(update=changes)
        return self.add(e.DetailsChanged, details=self.details)

    def rule(self, verdict_type, answer="Yes, with notice", **fields):
        said = {"synthesizer_model": "acme/Birch", "confidence": 75} | fields
        return self.add(e.VerdictReached, verdict_type=verdict_type, answer=answer, **said)


def council(language="en", **verdict):
    """A standard question, so two of the four opinion roles never speak. The adversary needs a stand-in."""
    script = attach(Roles(CouncilDetails(judge="acme/Birch"), language))
    route = Route(level="standard", sources_needed=True, legal=True, reason="It turns on one contract.")
    script.phase("routing").speak("router", "Standard.").learn(route=route)
    facts = [Fact(statement="Notice is 90 days.", evidence=NOTICE), Fact(statement="Courts cap it.", evidence=CAP)]
    rejected = [Fact(statement="Leaving is free.", evidence=INVENTED)]
    script.phase("dossier").speak("empiricist", "Two facts.", **searches())
    script.learn(dossier=Dossier(facts=facts, rejected=rejected, gaps=["The amount of the penalty."]))
    held = {
        "adversary": Position(answer="No", thesis="The penalty is too high.", evidence=[INVENTED]),
        "pragmatist": Position(answer="Yes, with notice", thesis="Clause 12 allows it.", evidence=[NOTICE]),
    }
    script.phase("opinions").speak("adversary", error="acme/Birch: Timed out.")
    script.speak("pragmatist", "It is plain [S1 p. 12].", position=held["pragmatist"])
    script.speak("adversary", "Read the annex.", "/again", "Damson", position=held["adversary"])
    cards = [NeutralCard(label=COUNCIL[role], participant_id=role, answer=card.answer) for role, card in held.items()]
    script.phase("rewriting", 1).speak("clerk").learn(cards=cards).phase("review", 1)
    script.speak("adversary", "B is sound.", model="Cedar").speak("pragmatist", "A overstates.", model="Cedar")
    ranked = zip(cards, (2, 1), strict=True)
    script.learn(ranks=[Rank(**card.model_dump(), mean_rank=mean, reviews=1) for card, mean in ranked])
    votes = {card.answer: 1 for card in held.values()}
    tally = Tally(opening=votes, final=votes, camps={card.answer: [role] for role, card in held.items()})
    said = {
        "summary": "The lease allows an early end.",
        "report": "## The clause\n\nClause 12 gives either side a way out [S1 p. 12].",
        "recommendation": "Send the notice.",
        "dissent": "The penalty may equal a year's rent.",
        "evidence": [NOTICE],
    }
    script.phase("verdict", 1).rule("dissensus", tally=tally, **said | verdict)
    return script.phase("editing", 1).speak("editor").learn(short_version=SHORT).close("completed")


def trivial(language="en"):
    script = Roles(CouncilDetails(judge="acme/Birch"), language).phase("routing").speak("router")
    script.learn(route=Route(level="trivial")).phase("opinions").speak("pragmatist", position=Position(answer="Paris"))
    tally = Tally(opening={"Paris": 1}, final={"Paris": 1}, camps={"Paris": ["pragmatist"]})
    script.phase("verdict")
    script.rule("unopposed", "Paris", tally=tally, synthesizer_model="acme/Alder", report="It has been since 987.")
    return script.phase("editing").speak("editor").learn(short_version="**Paris**").close("completed")


def research(language="en", approved=True, **verdict):
    script = attach(Roles(ResearchDetails(judge="acme/Birch"), language))
    script.phase("planning").speak("planner", "Two tasks.").learn(tasks=["Find the notice.", "Find the term."])
    term = Evidence(source="S3", quote="Such leases often run nine years.", verified=True)
    claims = [
        Claim(id="C1", statement=FALSE_CLAIM, evidence=term),
        Claim(id="C2", statement="Notice is 90 days.", evidence=NOTICE),
        Claim(id="C3", statement="Leaving is free.", evidence=INVENTED),
        Claim(id="C4", statement="Courts cap penalties.", evidence=CAP),
    ]
    script.phase("research", 1).speak("researcher", f"- {FALSE_CLAIM}", "/1", **searches())
    script.speak("researcher", "- Notice is 90 days.", "/2").learn(claims=claims)
    renewal = Evidence(source="S1", quote="The lease renews for one year.", verified=True, page=14)
    checks = [
        {"label": "REFUTED", "check": renewal, "reason": "Clause 14 says one year."},
        {"label": "CONFIRMED", "check": NOTICE},
        {"label": "UNCERTAIN", "reason": "Nothing was found."},
        {},
    ]
    script.phase("fact_check", 1).speak("fact-checker", "Three checks.")
    script.learn(claims=[claim.model_copy(update=check) for claim, check in zip(claims, checks, strict=True)])
    first = Pass(number=1, approved=False, score=5, critique="It is thin.", instructions=["Price the penalty."])
    script.phase("analysis", 1).speak("analyst", "Notice suffices.").phase("critique", 1).speak("critic")
    script.learn(passes=[first]).phase("critique", 2).speak("critic")
    script.learn(passes=[first, Pass(number=2, approved=approved, score=8 if approved else 6.5)], approved=approved)
    script.phase("verdict", 2, stop_reason="approved" if approved else "max_passes")
    said = {"summary": "The lease allows it.", "report": "Give notice [S1 p. 12].", "evidence": [NOTICE, CAP]}
    return script.rule("unopposed", **said | verdict).close("completed")


def steeped(protocol, text):
    """A council or research in which all that comes from outside is this text."""
    cited = Evidence(source="S1", quote=text, verified=True)
    fact = Fact(statement=text, evidence=Evidence(source=text, quote=text))
    if protocol == "council":
        script = Roles(CouncilDetails()).learn(
            route=Route(level="complex", reason=text),
            dossier=Dossier(facts=[fact], rejected=[fact], gaps=[text]),
            cards=[NeutralCard(label="A", participant_id="adversary", answer=text)],
            ranks=[Rank(label="A", participant_id="adversary", mean_rank=1, reviews=1)],
            short_version=f"short {text}",
        )
    else:
        labels = ("REFUTED", "CONFIRMED", None)
        script = Roles(ResearchDetails()).learn(
            tasks=[text],
            claims=[Claim(id=text, statement=text, label=label, reason=text, check=cited) for label in labels],
            passes=[Pass(number=1, approved=False, critique=text, instructions=[text])],
        )
    script.add(e.SourceAdded, source=source(1, title=text, address=f"x{text}", caveats=[text], notes=[fact]))
    script.add(e.SourceAdded, source=source(2, "page", text, f"https://example.org/{text}"))
    calls = [ToolCall(name=text, arguments={text: [text]}), ToolCall(name="calculator", malformed=text)]
    results = [ToolResult(name=text, text=text), ToolResult(name="calculator", error=text)]
    script.phase("dossier").speak(next(iter(script.letters)), text, tool_calls=calls, tool_results=results)
    return script.rule("unopposed", caveat=text, report=f"[S2] {text}", evidence=[cited]).close("completed")
