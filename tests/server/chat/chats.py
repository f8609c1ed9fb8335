from tests.workbench import QUESTION


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def ask(client, *messages, model="hemicycle/debate", **more):
    return client.chat.completions.create(model=model, messages=list(messages) or [user(QUESTION)], **more)


def text_of(completion):
    return completion.choices[0].message.content


def debates(served):
    return served.get("/api/v1/debates").json()["debates"]
