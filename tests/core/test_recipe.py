"""Recipes as JSON."""

from pathlib import Path

import numpy as np
import pytest

import docc
from docc.recipe import RecipeError, Step

SAMPLE = Path(__file__).parent / "samples" / "recipe-v1.json"
RECIPE = (
    docc.Recipe()
    .then("interchange", loop=(0, 0))
    .then("tile", loop=[0], size=np.int64(16))
    .then("vectorize", loop=[0, 0, 0, 0])
    .then("parallelize", loop=[0])
)


def test_the_sample_of_version_1_is_read():
    recipe = docc.Recipe.load(SAMPLE)
    assert recipe == RECIPE
    assert [step.location.line for step in recipe.steps] == [6, 7, 8, 9]
    assert str(recipe.steps[1]) == "tile(loop=[0], size=16)"


@pytest.mark.parametrize("recipe", [RECIPE, docc.Recipe(), docc.Recipe([Step("µ", {"on": True})])])
def test_a_saved_recipe_loads(recipe, tmp_path):
    recipe.save(tmp_path / "recipe.json")
    assert docc.Recipe.load(tmp_path / "recipe.json") == recipe


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_other_editors_may_save_it(encoding, newline):
    text = SAMPLE.read_text().replace("16", "16.0").replace("\n", newline)
    recipe = docc.Recipe.loads(text.encode(encoding))
    assert (recipe.dumps(), recipe.steps[1].location.line) == (RECIPE.dumps(), 7)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("16},", "16}", "r.json:8:5: not JSON: Expecting ',' delimiter"),
        ("16},", "16}, // small", 'under the key "comment"'),
        ("16}", "16,}", "comma"),
        ("docc-recipe", "docc-sdfg", "r.json: not a recipe"),
        (": 1,", ": 2,", "r.json:3: this recipe has version 2, and this docc reads up to 1"),
        (": 1,", ': "1",', 'r.json:3: "version" must be an integer'),
        ('"steps"', '"Steps"', 'r.json:5: unknown key "Steps"'),
        ('"step": "tile"', '"name": "tile"', "r.json:7: step 2 must be an object with its name"),
        ("16}", '16, "size": 8}', 'r.json:7: the key "size" is given twice'),
        ("For a", "F\xfcr a", "r.json:4: this line is not UTF-8"),
        pytest.param("16", "[" * 5000, "r.json:7: the recipe is beyond docc's limit", id="deep"),
        pytest.param("16", "1" * 5000, "a number is too long", id="long"),
        ("16", "NaN", "r.json:7: nan is not a finite number"),
        ("16", "[1e300]", "r.json:7: 1e+300 is not a finite number of up to 64 bits"),
        ("16", r'"\ud800"', "r.json:7: a string holds half of a character"),
    ],
)
def test_a_bad_file_is_explained(old, new, message):
    data = SAMPLE.read_text().replace(old, new).encode("latin-1")
    with pytest.raises(RecipeError) as caught:
        docc.Recipe.loads(data, source="r.json")
    assert message in str(caught.value)


def test_a_missing_or_empty_file_is_explained(tmp_path):
    with pytest.raises(docc.CompileError, match="gone.json: the recipe cannot be read: No such"):
        docc.Recipe.load(tmp_path / "gone.json")
    with pytest.raises(docc.CompileError, match="it is empty"):
        docc.Recipe.loads(b" \n")
