"""The routes that Gradio adds for the forms."""

import base64
import hashlib
import json

import itsdangerous

from tests.support.processes import judgeboard, wait_for


def test_gradios_api_is_no_way_round_sign_in_quotas_or_ownership(open_site, hub, file_of, endpoint, tmp_path):
    oauth = {
        "OAUTH_CLIENT_ID": "id",
        "OAUTH_CLIENT_SECRET": "secret",
        "OAUTH_SCOPES": "openid",
        "OPENID_PROVIDER_URL": hub.url,
    }
    space = {
        "SYSTEM": "spaces",
        "SPACE_ID": "team/space",
        "GRADIO_SERVER_NAME": "127.0.0.1",
        "JUDGEBOARD_MIRROR": tmp_path,
    }
    site = open_site(**oauth, **space, JUDGEBOARD_DAILY_QUOTA=1, JUDGEBOARD_OPERATORS="operator")
    config = site.http.get("/config").json()
    fields = {component["id"]: component["props"] for component in config["components"]}

    def cookie(user):
        profile = {"name": user, "preferred_username": user, "profile": "", "picture": ""}
        session = json.dumps(
            {"oauth_info": {"userinfo": profile, "access_token": "x", "scope": "", "expires_at": 2**40}}
        )
        signer = itsdangerous.TimestampSigner(hashlib.sha256(b"secret-v4").hexdigest())
        return {"Cookie": f"session={signer.sign(base64.b64encode(session.encode())).decode()}"}

    def call(name, headers, **values):
        (handler,) = (each for each in config["dependencies"] if each["api_name"] == name)
        data = [values.get(fields[at]["label"], fields[at].get("value")) for at in handler["inputs"]]
        reply = site.http.post(f"/gradio_api/call/{name}", json={"data": data}, headers=headers)
        if reply.is_error:
            return reply.text
        return site.http.get(f"/gradio_api/call/{name}/{reply.json()['event_id']}").text

    def send(headers, name, path=None):
        path = path or site.http.post("/gradio_api/upload", files={"files": file_of(1).read_bytes()}).json()[0]
        return call(
            "submit_file",
            headers,
            **{"Judge name": name, "Score file": {"path": path, "meta": {"_type": "gradio.FileData"}}},
        )

    assert "Sign in" in send({}, "anonymous")
    assert "Sign in" in send(cookie("ada") | {"Origin": "https://x.invalid", "Sec-Fetch-Site": "cross-site"}, "forged")
    assert "Received" in send(cookie("ada"), "first")
    assert "daily quota" in send(cookie("ada"), "second")
    assert site.post_file(file_of(1), "by cookie", cookie("ben")).status_code == 401
    server = endpoint(lambda _: {})
    assert "event: error" in send(cookie("ben"), "not an upload", str(site.home / "board.sqlite"))
    assert "not a link" in send(cookie("ben"), "not an upload", server.url)
    assert "not a link" in send(cookie("ben"), {"path": server.url, "meta": {"_type": "gradio.FileData"}})
    (submission,) = site.http.get("/v1/submissions").json()
    target = {"Submission id": submission["id"]}
    assert "Only its owner" in call("withdraw", cookie("ben"), **target)
    assert "Only an operator" in call("remove", cookie("ada"), **target)
    assert "Removed by the operator" in call("remove", cookie("operator"), **target)
    assert not server.calls
    upload_path = site.http.post("/gradio_api/upload", files={"files": b"someone's scores"}).json()[0]
    for path in (upload_path, site.home / "board.sqlite", site.home / "secret"):
        assert {site.http.get(f"/gradio_api/file{mark}{path}").status_code for mark in "=/"} == {404}
    wait_for(lambda: "could not be imported" in site.log)  # on a Space, sync starts by itself
    signed_in = ("submit", file_of(2), "--name", "by command", "--server", site.url)
    assert "--send-hub-token" in judgeboard(*signed_in, status=2, HF_TOKEN="hf_ben").stderr
    assert "Received" in judgeboard(*signed_in, "--send-hub-token", HF_TOKEN="hf_ben").stdout
