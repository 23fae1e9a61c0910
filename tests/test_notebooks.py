from pathlib import Path

import nbclient
import nbformat
import pytest

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_is_saved_with_outputs_and_still_runs(path, tmp_path):
    notebook = nbformat.read(path, 4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    if any("import skl2onnx" in cell.source for cell in notebook.cells):
        pytest.importorskip("skl2onnx", exc_type=ImportError)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
