from xml.etree import ElementTree

from conformance.report.junit import write_junit
from tests.report.samples import case, every_status, hostile


def written(tmp_path, *arguments, **keywords):
    write_junit(*arguments, tmp_path / "junit.xml", **keywords)
    return ElementTree.parse(tmp_path / "junit.xml").getroot()


def test_counts_agree_with_the_cases(tmp_path):
    root = written(tmp_path, [*every_status(), case(engine="other")])
    counts = [[suite.get(key) for key in ("name", "tests", "failures", "skipped", "time")] for suite in (root, *root)]
    assert counts == [
        ["conformance", "9", "3", "3", "1.500"],
        ["mine on hip (gfx942)", "8", "3", "3", "1.500"],
        ["other on hip (gfx942)", "1", "0", "0", "0.000"],
    ]


def test_a_failure_has_its_kind_place_and_reproducer(tmp_path):
    test = written(tmp_path, every_status()).find(".//failure/..")
    assert test.get("name") == "wgrad-bf16-nhwc-n1c17k6-i8x8-f3x3[64x64]"
    assert test[0].attrib == {"type": "wrong-value", "message": "wrong-value: 288 of 4,896 elements of dw"}
    assert "the last channel" in test[0].text
    assert "conformance run wgrad-bf16" in test[0].text


def test_skips_say_why(tmp_path):
    reasons = [skip.get("message") for skip in written(tmp_path, every_status()).iter("skipped")]
    assert reasons == ["unsupported: one group only", "skipped: no room", "xfailed: a known bug"]


def test_a_gap_in_the_run_is_an_error(tmp_path):
    root = written(tmp_path, [case()], gaps=["shard 2/3 is missing"])
    assert (root.get("errors"), root.find(".//error").get("message")) == ("1", "shard 2/3 is missing")


def test_any_text_gives_well_formed_xml(tmp_path):
    root = written(tmp_path, [*hostile(), case(variant="\udc80\uffff")])
    assert "</script><img" in root.find(".//failure").text
    assert root.find(".//img") is None
