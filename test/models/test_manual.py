import pytest
from support.manual import NEED_TORCH, run_page


@pytest.mark.parametrize("page", NEED_TORCH, ids=lambda page: page.name)
def test_its_blocks_run(page, tmp_path):
    run_page(page, tmp_path)
