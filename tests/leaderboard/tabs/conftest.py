import pytest


@pytest.fixture
def open_space(open_site, hub, tmp_path):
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
        "JUDGEBOARD_OPERATORS": "operator",
    }
    return lambda *home, **settings: open_site(*home, **oauth, **space, **settings)


@pytest.fixture
def space_page(browser):
    """On a Space, Gradio's own header asks for fonts from outside. The browser refuses, and that is no fault."""
    page, faults = browser.new_page(viewport={"width": 1360, "height": 850}), []
    page.on("pageerror", lambda error: faults.append(error))
    yield page
    page.context.close()
    assert not faults
