"""The baselines: a bare Gradio page holding a table, and a bare Starlette app sending given bytes."""

import sys
from pathlib import Path

import pandas as pd


def gradio_page(folder, port):
    import gradio as gr

    columns = ["rank", "name", "tau_bradley_terry", "rank_best", "realization", "decisiveness", "bias", "origin"]
    table = pd.read_parquet(folder / "table.parquet")[columns].round(3)
    with gr.Blocks(analytics_enabled=False) as page:
        choice = gr.Radio(["forwards", "backwards"], value="forwards")
        shown = gr.Dataframe(table)
        choice.change(
            lambda way: table if way == "forwards" else table[::-1], choice, shown, queue=False, show_progress="hidden"
        )
    page.launch(server_name="127.0.0.1", server_port=port, quiet=True, ssr_mode=False)


def starlette_app(folder, port):
    import uvicorn
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route

    plain, zipped = (folder / "table.json").read_bytes(), (folder / "table.json.gz").read_bytes()

    async def table(request):
        if "gzip" in request.headers.get("accept-encoding", ""):
            return Response(zipped, headers={"Content-Encoding": "gzip"}, media_type="application/json")
        return Response(plain, media_type="application/json")

    uvicorn.run(
        Starlette(routes=[Route("/{path:path}", table)]),
        host="127.0.0.1",
        port=port,
        log_level="warning",
        access_log=False,
    )


if __name__ == "__main__":
    {"gradio": gradio_page, "starlette": starlette_app}[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
