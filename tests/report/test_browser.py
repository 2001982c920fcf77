"""The page in a real browser."""

import base64
import shutil
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest
from report_results import HOSTILE, KINDS, results, widened

import ldscope

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return results(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE.split())


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report, and checks afterwards that it made no request and had no error."""
    contexts, troubles = [], []

    def open_report(shown, **options):
        url = ldscope.report(shown, out=tmp_path).path.as_uri()
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("request", lambda r: troubles.extend({r.url} - {url} if not_data(r.url) else ()))
        page.goto(url)
        return page

    def not_data(url):
        return urlsplit(url).scheme != "data"

    yield open_report
    for context in contexts:
        context.close()
    assert not troubles


def column(table, name):
    place = [h.get_attribute("title") for h in table.locator("th").all()].index(name)
    return table.locator(f"td:nth-child({place + 1})").all_text_contents()


def table_called(page, title):
    return page.locator(".table", has=page.get_by_role("heading", name=title, exact=True))


@pytest.mark.parametrize("kind", KINDS)
def test_names_stay_text_and_a_phone_needs_no_sideways_scrolling(made, opened, kind):
    page = opened(made[kind], viewport={"width": 360, "height": 700})
    assert page.evaluate("window.hacked") is None
    assert page.locator("img:not(figure img), b, style ~ style").count() == 0
    assert page.locator("script:not([type])").count() == 1
    assert HOSTILE[2 if kind == "one" else 0] in page.locator("main").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    assert page.locator("figure").count() == len(made[kind].plots) > 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    urls = page.evaluate("[...document.images].map(image => image.src)")
    images = [ElementTree.fromstring(base64.b64decode(url.partition(",")[2])) for url in urls]
    assert not any(node.tag.endswith("script") for image in images for node in image.iter())
    drawn = " ".join(text for image in images for text in image.itertext())
    assert (HOSTILE[0] if kind in ("interactions", "fit") else HOSTILE[2]) in drawn


def test_a_large_batch_sorts_filters_and_picks_a_trait(made, opened):
    result = widened(made["pairs"], 70, 300)
    page = opened(result)
    assert len(page.content()) < 5e6
    table = table_called(page, "SNP-pair terms")
    table.get_by_role("button", name="xi_p", exact=True).press("Enter")
    smallest = result.pair_terms["xi_p"].sort()[:25].to_list()
    assert [float(p) for p in column(table, "xi_p")] == pytest.approx(smallest, rel=0.05)
    assert "25 of 10,500" in table.get_by_role("status").inner_text()
    table.get_by_role("button", name="Show more").click()
    assert table.locator("tbody tr").count() == 225

    table.get_by_role("searchbox").fill("TERMS 149")
    assert set(column(table, "term")) == {"pair_terms 149"}
    page.get_by_label("Trait", exact=False).and_(page.locator("select")).select_option(
        label="trait 7"
    )
    assert column(table, "trait") == ["trait 7"]
    assert "For trait 7," in page.locator("[data-reading]:visible").inner_text()


def test_blanks_sort_last_both_ways_and_any_name_can_be_picked(made, opened):
    page = opened(made["h2"])
    table = table_called(page, "Partitioned heritability")
    for descending in (False, True):
        table.get_by_role("button", name="enrichment", exact=True).click()
        cells = column(table, "enrichment")
        numbers = [float(cell) for cell in cells[: -len(HOSTILE)]]
        assert numbers == sorted(numbers, reverse=descending)
        assert set(cells[-len(HOSTILE) :]) == {"NA"}
    for place in range(len(HOSTILE)):
        page.locator("select").select_option(str(place))
        assert table.locator("tbody tr").count() == 3


def test_the_content_shows_without_javascript(made, opened):
    page = opened([made["one"], made["rg"]], java_script_enabled=False)
    text = page.locator("main").inner_text()
    assert made["one"].reading[-1].replace("`", "") in text and "ldscope.rg(" in text
    assert table_called(page, "Genetic correlations").locator("tbody tr").count() == 15
    assert page.locator("select:visible, input:visible, button:visible").count() == 0


def test_no_table_is_cut_off_in_print(made, opened):
    page = opened([made["fit"], made["pairs"]], viewport={"width": 680, "height": 960})  # A4
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= 680
    assert page.locator("nav:visible").count() == 0
