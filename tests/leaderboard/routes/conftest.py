import pytest


@pytest.fixture
def panel_members(open_board, hub, seed_files, file_of, arena):
    """The ids of two judges that are published on the mock Hub's team/board."""
    hub.add("team/board", seed_files)
    api = open_board("first", dataset="team/board")
    api.board.tick()
    for seed in (1, 2):
        api.submit(file_of(seed, arena), f"judge {seed}", benchmark="arena-hard")
    api.board.tick()
    return [row["id"] for row in api.rows("arena-hard", origin="uploaded")]
