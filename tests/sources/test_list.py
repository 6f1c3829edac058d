import json
from pathlib import Path

import pytest

from conformance import Problem, sources
from conformance.cli import main
from tests.sources.reading import ids

ID = "wgrad-bf16-nhwc-n2c16k32-i14x14-f3x3-s2x2-p1x1"


def test_json_records(save, capsys):
    assert main(["list", ID, "fwd-fp32-gnchw-n3c4k6g2-i5-f2-post.relu", "--json", "out/list.jsonl"]) == 0
    first, second = map(json.loads, Path("out/list.jsonl").read_text().splitlines())
    assert first == first | {
        "id": ID,
        "direction": "wgrad",
        "signature": ["bf16", "bf16", "bf16", "fp32"],
        **{"n": 2, "c": 16, "k": 32, "groups": 1, "size": [14, 14], "filter": [3, 3], "stride": [2, 2]},
        **{"dilation": [1, 1], "pad_before": [1, 1], "pad_after": [1, 1], "out": [7, 7]},
        "strides": {"x": [3136, 1, 224, 16], "w": [144, 1, 48, 16], "y": [1568, 1, 224, 32]},
    }
    assert second["strides"] == {"x": None, "w": [4, 2, 1], "y": None}
    assert (second["grouped_strides"]["x"], second["post_ops"]) == ([30, 10, 5, 1], ["relu"])
    assert capsys.readouterr().err == "2 problems\n"


def test_a_source_is_never_overwritten(save):
    file = save(ID, "ids.txt")
    assert main(["list", file, "--json", file]) == 2
    assert ids(file) == [ID]


@pytest.mark.parametrize(
    ("format", "at_least"), [("id", 1), ("matrix", 1), ("miopen", 0.1), ("benchdnn", 0.35), ("ck", 0.15)]
)
def test_exports_round_trip(save, capsys, format, at_least):
    matrices = ["smoke", "fused", "layouts", "transposed", "--select", "signature=bf16"]
    assert main(["list", *matrices, "--format", format]) == 0
    text = capsys.readouterr().out
    unsaid = {line.split()[-1] for line in text.splitlines() if line.startswith("#")}
    everything = ids(*matrices[:4], select=matrices[-1])
    assert ids(save(text, "exported")) == [id for id in everything if id not in unsaid]
    assert 1 - len(unsaid) / len(everything) >= at_least


def test_vendor_lines():
    assert sources.vendor_lines(Problem.parse(ID)) == {
        "miopen": "MIOpenDriver convbfp16 -n 2 -c 16 -H 14 -W 14 -k 32 -y 3 -x 3 -p 1 -q 1 -u 2 -v 2 -l 1 -j 1 "
        "--in_layout NHWC --fil_layout NHWC --out_layout NHWC -m conv -g 1 -F 4",
        "benchdnn": "benchdnn --conv --dir=BWD_W --dt=bf16 --stag=axb --wtag=axb --dtag=axb "
        "mb2_ic16oc32_ih14oh7kh3sh2dh0ph1_iw14ow7kw3sw2dw0pw1_npad_after:1x1",
        "ck": "ckProfiler grouped_conv_bwd_weight 5 2 1 1 0 1 2 1 2 32 16 3 3 14 14 2 2 1 1 1 1 1 1 1",
    }
    assert sources.vendor_lines(Problem.parse(f"{ID}-flipped")) == {}
