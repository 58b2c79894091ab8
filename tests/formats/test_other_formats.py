"""Formats that are not read are named, and those that are read are known without a suffix."""

from pathlib import Path

import pytest
from reading import refusal, save

from cosa_lattice.formats.loading.load import load

SCALE_SIM = "[general]\nrun_name = a\n\n[architecture_presets]\nArrayHeight: 4\n"
LAYER = "{name: a, gemm: {M: 2, N: 3, K: 4}}"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (
            "a.yaml",
            "name: a\nmemories:\n  rf: {size: 8}\noperational_array: {sizes: [2]}",
            "ZigZag's hardware",
        ),
        ("a.yaml", "- id: 0\n  operator_type: Conv\n", "ZigZag's workload"),
        ("a.yaml", "- name: default\n  spatial_mapping: {D1: [K]}\n", "ZigZag's mapping"),
        ("a.yaml", "arch:\n  nodes:\n  - !Memory\n    size: {{size}}\n", "AccelForge's architecture"),
        ("a.yaml", "workload:\n  einsums:\n  - name: a\n", "AccelForge's workload"),
        ("a.yaml", "mapping:\n  nodes:\n  - !Storage {component: a}\n", "AccelForge's mapping"),
        ("a.yaml", "problem:\n  - shape: {name: a}\n", "LoopTree's"),
        ("a.cfg", SCALE_SIM, "SCALE-Sim's configuration"),
        ("a.csv", "Layer name, IFMAP Height Intraline Factor,\na, 1,\n", "data layouts"),
        ("a.m", "Network a {\n\tLayer b {\n", "MAESTRO's network"),
        ("a.m", "num_pes: 4\nl1_size_cstr: 9\n", "MAESTRO's hardware"),
        (
            "a.txt",
            "NAME   STATUS   ROLES    AGE   VERSION\nn1     Ready    <none>   1d    v1.34\n",
            "-o json",
        ),
        ("a.txt", "NAMESPACE   NAME   READY   STATUS    RESTARTS   AGE\n", "-o json"),
        ("a.txt", "Name:    n1\nRoles:   <none>\nLabels:  a=b\nAnnotations:  <none>\n", "-o json"),
        ("a", "   JOBID PARTITION     NAME     USER ST   TIME  NODES NODELIST(REASON)\n", "show job"),
        ("a", "PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST\ngpu* up infinite 1 idle n1\n", "show node"),
        ("a", "NODELIST   NODES PARTITION STATE\nn1   1   gpu* idle\n", "show node"),
        ("top.yaml.jinja2", "a: b", "a Jinja template"),
        ("a.safetensors", "", "torch.onnx.export"),
        ("timeloop-mapper.map.txt", "DRAM [ A:4 ]", "Timeloop's report"),
    ],
)
def test_another_format_is_named(tmp_path, name, text, words):
    assert words in refusal(save(tmp_path, name, text)).message


def test_another_format_in_a_folder_is_left_out_with_a_warning(tmp_path):
    save(tmp_path, "scale.cfg", SCALE_SIM)
    save(tmp_path, "a.yaml", f"layers: [{LAYER}]")
    read = load(tmp_path)
    assert read.layers[0].macs == 24
    assert "SCALE-Sim's configuration" in read.warnings[0]


def test_a_template_is_named_on_its_own_line():
    error = refusal(Path(__file__).parents[1] / "faults/timeloop/template-line.yaml")
    assert error.origin.line == 3
    assert "add_to_path('./parts')}}\" is a Jinja template" in error.message
    assert "parsed-processed-input.yaml" in error.message


@pytest.mark.parametrize(
    "line", ["{% set a = 1 %}", "{# a remark #}", "{{add_to_path(cwd())}}", "  a: {{b}}"]
)
def test_each_kind_of_template_is_named(tmp_path, line):
    error = refusal(save(tmp_path, "a.yaml", f"variables:\n{line}\n\nlayers: []\n"))
    assert (error.origin.line, "is a Jinja template" in error.message) == (2, True)


def test_a_template_in_a_comment_does_not_hide_another_fault(tmp_path):
    assert "not valid YAML" in refusal(save(tmp_path, "a.yaml", "# {{a}}\nlayers: [\n")).message


@pytest.mark.parametrize(
    "text",
    [
        f"layers:  # one\n  - {LAYER}",
        f'"layers":\n- {LAYER}',
        f"{{layers: [{LAYER}]}}",
        f"layers:\t[{LAYER}]",
    ],
)
def test_yaml_is_known_without_a_suffix(tmp_path, text):
    assert load(save(tmp_path, "a.txt", text)).layers[0].macs == 24


def test_a_title_with_a_colon_does_not_make_a_table_yaml(tmp_path):
    assert load(save(tmp_path, "a.txt", "Network: mine\nname,M,N,K\na,2,3,4\n")).layers[0].macs == 24
