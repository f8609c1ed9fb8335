import pytest

from hemicycle.core.source import Document
from hemicycle.documents.secrets import MASK, find_secrets, masked
from hemicycle.engine.sources import Masking

FILLER = "Zq7MadeUpXw3" * 8


def hidden(text, name=""):
    return masked(text, find_secrets(text, name))


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("+export DEPLOY={}", "gh" + "p_" + FILLER[:36]),
        ("id = {}", "AK" + "IA" + "MADEUP7MADEUP7QQ"),
        ("client = Client('{}')", "sk-" + "ant-" + FILLER[:40]),
        ("-  password: {}", "swordfish"),
        ("POSTGRES_PASSWORD={}", "hunter"),
        ('{{"Password": "{}", "user": "ann"}}', "correct horse"),
        ("Server=db;Pwd={};User=ann", "s3cr3t!"),
        ("redis://:{}@cache:6379", "p@ss!word"),
        ("https://example.invalid/?access_token={}&page=2", FILLER[:20]),
        ("<password>{}</password>", "swordfish"),
        ('DB_PASSWORD = "{}"', "SuperSecret!"),
        ("+DB_PASSWORD_PROD={}", "k9(Lm2&vQ8zz"),
        ("+++ b/app.ini\n+password = {}", "huntertwo"),
        ("password: {}  # prod", "huntertwo"),
        ("password: {}  ", "swordfish"),
        ("DB_PASSWORD={}", "correct_horse_battery"),
        ("AWS_SECRET_ACCESS_KEY={}", "/" + FILLER[:39]),
        ("MISTRAL_KEY={}", FILLER[:32]),
        ("- name: DB_PASSWORD\n  value: {}", "swordfish"),
        ("ENV DB_PASSWORD {}", "swordfish"),
        ("POSTGRES_PASSWORD=${{PW:-{}}}", "swordfish"),
        ('os.getenv("DB_PASSWORD", "{}")', "swordfish"),
        ('const password: string = "{}"', "swordfish"),
        ("CREATE USER app WITH PASSWORD '{}'", "swordfish"),
        ("curl -u admin:{} localhost", "swordfish"),
        ("postgres://app:{}@db/x", "Zx81/kLm"),
        ("Mot de passe : {}", "Soleil2026"),
        ("cookie: {}", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJtYWRlLXVwIn0." + FILLER[:43]),
    ],
)
def test_a_secret_is_masked_whole_and_nothing_else_is(around, secret):
    assert hidden(around.format(secret)) == around.format(MASK)
    assert hidden(around.format(MASK)) == around.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        'password = request.form["password"]',
        "def login(user: str, password: str) -> Token:",
        "self.token = token\nconnect(password=pw, token=access_token)",
        "password: ${DB_PASSWORD}",
        'api_key = os.environ["OPENAI_API_KEY"]',
        'if password == "": raise Refused',
        'pw = input("Password: "); os.system(cmd); log("ok")',
        'print("Enter password:", os.system(cmd), "done")',
        "const token = session?.oauth2Token;",
        '"forgotPassword": "Forgot your login?"',
        'first_pass: enabled\npwd = "/home/user"',
        'fields = ["password", "email"]\nsort_key = "created_2024"',
        "The password must hold 12 characters.",
        "max_token = 10000000",
        "postgresql://ann:${PASSWORD}@db/main and http://localhost:8000/a@b",
        "The secret: deliver on time.",
        "commit 0fa6bd1c0fa6bd1c0fa6bd1c0fa6bd1c0fa6bd1c",
        'if pem.startswith("-----BEGIN PRIVATE KEY-----"):\n    return load(pem)',
    ],
)
def test_code_and_prose_about_secrets_are_left_alone(text):
    assert hidden(text) == text


@pytest.mark.parametrize("line_end", ["\n", "\n+", "\\n"])
def test_a_private_key_loses_every_line_and_the_text_none(line_end):
    lines = ["-----BEGIN PRIV" + "ATE KEY-----", FILLER[:64], FILLER[1:65], "Zq7Q==", "-----END PRIV" + "ATE KEY-----"]
    text = line_end.join([*lines, "after"])
    assert hidden(text) == line_end.join([lines[0], MASK, MASK, MASK, lines[-1], "after"])


def test_pages_keep_their_numbers_and_the_user_is_told_which():
    first, masking = f"The key is {FILLER[:30]}.\n", Masking([FILLER[:30]])
    given = Document(title="a.pdf", address="a.pdf", text=f"{first}Page two.", page_starts=[0, len(first)])
    document = masking.document(given)
    assert document.text[document.page_starts[1] :] == "Page two."
    assert masking.places == ["a.pdf p. 1"]
