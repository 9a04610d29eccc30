"""Opens a report in headless Chromium and uses it as a reader would.

Usage: check_report.py PAGE FOLDER. The page is the one that tests/cli/report.bats makes, and
downloads go into the folder.
"""

import json
import os
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --window-size=1300,1000""".split()


def start(folder):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(folder)})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def find(parent, selector):
    return parent.find_elements(By.CSS_SELECTOR, selector)


def column(table, title):
    titles = [cell.text for cell in find(table, "th")]
    cells = find(table, f"tbody td:nth-child({titles.index(title) + 1})")
    return [cell.get_attribute("textContent").strip() for cell in cells]


def click(parent, selector, text):
    next(one for one in find(parent, selector) if one.text == text).click()


def check_sorting(table):
    assert column(table, "genes")[:2] == ["20", "19"]
    click(table, "th button", "genes")
    assert column(table, "genes") == [str(size) for size in range(1, 13)], "as numbers, not text"
    click(table, ".tools button", "Next")
    assert column(table, "genes") == [str(size) for size in range(13, 21)]
    click(table, "th button", "genes")
    assert column(table, "genes") == [str(size) for size in range(20, 8, -1)]


def check_search(table):
    box = find(table, "input")[0]
    box.send_keys("<SCRIPT>")
    assert column(table, "names") == ["<script> g3"]
    box.send_keys("nothing")
    assert column(table, "names") == []
    box.send_keys(Keys.CONTROL, "a")
    box.send_keys(Keys.DELETE)
    assert len(column(table, "names")) == 12


def check_text_stays_text(browser):
    assert len(find(browser, "script")) == 1
    assert not find(browser, "u")
    assert find(browser, "h1")[0].text == "<u>title</u>"
    assert "<u>cell</u>" in find(browser, "#tables")[0].text
    assert "<script>" in [name.text for name in find(browser, "#loci .pane:not([hidden]) text")]


def check_panes(browser):
    find(browser, "#loci .tabs button")[1].click()
    shown = [pane.is_displayed() for pane in find(browser, "#loci .pane")]
    assert shown.count(True) == 1 and shown[1]


def check_saving(browser, folder):
    find(browser, "#loci .save")[0].click()
    # The file can be seen under its name before it is whole.
    unfinished = [ElementTree.ParseError, FileNotFoundError]
    wait = WebDriverWait(browser, 60, ignored_exceptions=unfinished)
    saved = wait.until(lambda _: [ElementTree.parse(path) for path in folder.glob("*.svg")])[0]
    texts = saved.iter("{http://www.w3.org/2000/svg}text")
    assert "<script>" in [text.text for text in texts]


def check_silence(browser, address):
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = [one["params"] for one in events if one["method"] == "Network.requestWillBeSent"]
    asked = [one["request"]["url"] for one in requests if one["documentURL"] == address]
    assert [url for url in asked if not url.startswith("data:")] == [address], asked


def main():
    address, folder = Path(sys.argv[1]).resolve().as_uri(), Path(sys.argv[2]).resolve()
    with start(folder) as browser:
        browser.get(address)
        table = find(browser, "#domains .listing")[0]
        check_text_stays_text(browser)
        check_sorting(table)
        check_search(table)
        check_saving(browser, folder)
        check_panes(browser)
        check_silence(browser, address)


if __name__ == "__main__":
    main()
