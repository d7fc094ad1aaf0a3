"""The server's page in Chromium."""

from attrs import evolve

from docc_tune.learning.transfer import seed_nests
from support.browser import chromium, page_at
from support.serving import HOSTILE, on_postgres, problem
from support.tuning import MACHINE, RECIPE, nest, trial


@on_postgres
def test_the_page_shows_machines_queue_nests_and_map_with_names_as_text(api, tmp_path):
    machine = evolve(MACHINE, processor=HOSTILE, compiler=HOSTILE)
    best = evolve(trial(99.0, jam=HOSTILE), recipe=RECIPE.then("tile", loop=HOSTILE))
    hostile = evolve(nest("k", best, machine=machine), name=HOSTILE, target=HOSTILE)
    with chromium() as browser, page_at(browser, api.address) as page:
        assert "No nest has a winner yet" in page.inner_text("body")
        api.add(hostile, *seed_nests()[:40])
        api.store.jobs.register(MACHINE)
        api.store.jobs.explain(api("/v1/jobs", problem())["problem"], MACHINE.key, HOSTILE)
        page.reload()
        page.screenshot(path=tmp_path / "page.png", full_page=True)
        for table in ("#machines", "#queue", "#nests"):
            assert "<script>alert(1)</script> {{7*7}}" in page.inner_text(table)
        assert not page.locator("script").count() and "41 nests" in page.inner_text("#totals")
        assert "doubling" in page.inner_text("#queue") and "s ago" in page.inner_text("#machines")
        assert page.locator("#map circle").count() > 20
        page.click("#map a[href='#nest-0']")
        page.click("tr:target summary")
        assert "99.00x" in page.inner_text("tr:target") and "size=16" in page.inner_text(
            "tr:target"
        )
