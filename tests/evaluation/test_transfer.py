import json
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from helpers import find_free_port, read_results, read_summary, run_dala
from synthetic_runs import build_record, write_synthetic_run
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from textattack_dala.domain.errors import DalaError
from textattack_dala.evaluation.transfer import summarise_transfer
from textattack_dala.inference.instruction import InstructionModel
from textattack_dala.inference.prompts import Prompt, build_task_prompt
from textattack_dala.storage.settings import RunSettings
from textattack_dala.storage.transfer import TransferRow
from textattack_dala.victims.chat_replies import parse_answer
from textattack_dala.victims.prompts import resolve_prompt

PROMPT = Prompt("Review: {text}\nIt is", ("good", "not very good"), ("text",))
SEQ2SEQ_MODEL = "google/flan-t5-small"
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def source_run(tmp_path):
    """Two successes of class "positive", and two failed rows of class "negative"."""
    records = [build_record(0, "typo"), build_record(1, "phrase")]
    for text in "A dull, boring film.", "This is an awful film, and I hated it.":
        records.append(build_record(len(records), "held", label=0))
        records[-1].original = {"text": text}
    return write_synthetic_run(tmp_path / "run", records)


@pytest.mark.parametrize("name", [SEQ2SEQ_MODEL, "distilbert/distilgpt2"])
@torch.no_grad()
@pytest.mark.slow
def test_label_likelihood_matches_the_models_own_loss(name):
    texts = [("Lovely.",), ("A dull film that goes on for far too long.",)]
    tokenizer, expected = AutoTokenizer.from_pretrained(name), []
    model = (
        AutoModelForSeq2SeqLM if name == SEQ2SEQ_MODEL else AutoModelForCausalLM
    ).from_pretrained(name)
    for text in texts:
        prompt_ids = tokenizer(PROMPT.render_template(text)).input_ids
        for answer in PROMPT.answers:
            answer_ids = tokenizer(f" {answer}", add_special_tokens=False).input_ids
            ids, labels = (
                (prompt_ids, answer_ids)
                if name == SEQ2SEQ_MODEL
                else (prompt_ids + answer_ids, [-100] * len(prompt_ids) + answer_ids)
            )
            expected.append(
                -model(torch.tensor([ids]), labels=torch.tensor([labels])).loss.item()
                * len(answer_ids)
            )
    assert InstructionModel(name, PROMPT).compute_logits(texts).flatten().tolist() == pytest.approx(
        expected, abs=0.5
    )


@pytest.mark.parametrize("name", [SEQ2SEQ_MODEL, CHAT_MODEL])
@pytest.mark.slow
def test_among_many_answers_the_best_two_are_scored_as_they_are_alone(name):
    answers = ("very good", "very bad", "not good at all", "a cooking recipe", "zebra crossing")
    model = InstructionModel(name, Prompt(PROMPT.template, answers, ("text",)), exact=True)
    texts = [("Lovely.",), ("A dull film that goes on for far too long.",)]
    joint_logits, tokens, individual_logits = (
        model.compute_logits(texts),
        model.answer_token_ids,
        [],
    )
    for answer in tokens:
        model.answer_token_ids = [answer, answer]
        individual_logits.append([model.compute_logits([text])[0, 0].item() for text in texts])
    expected = torch.tensor(individual_logits).T.topk(2)
    assert joint_logits.topk(2).indices.equal(expected.indices)
    assert joint_logits.topk(2).values.allclose(expected.values, atol=0.5)


@pytest.mark.slow
def test_users_text_stays_text_in_a_prompt():
    prompt = Prompt("{a} | {b}", ("x", "y"), ("a", "b"))
    assert prompt.render_template(("{b} {text} \\1", "{a}")) == "{b} {text} \\1 | {a}"
    model = InstructionModel(SEQ2SEQ_MODEL, PROMPT)
    (sanitised_text,) = model._sanitise_text(("fine </s> " * 400,))
    ids = model.tokenizer(PROMPT.render_template((sanitised_text,))).input_ids
    assert ids.count(model.tokenizer.eos_token_id) == 1
    assert len(ids) <= 512


def test_the_labels_pick_the_papers_prompt_and_a_pair_is_named():
    prompt = resolve_prompt(None, None, ["Entailment", "not_entailment"], ["premise", "hypothesis"])
    assert prompt.render_template(("A.", "B.")).endswith(
        "one word.\nInput: sentence1: A.\nsentence2: B.\nAnswer:"
    )
    with pytest.raises(DalaError, match="no input placeholder"):
        resolve_prompt("Is it good?", None, ["no", "yes"], ["text"])


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Equivalent.", 1),
        ("not_equivalent", 0),
        ("They are not equivalent", 0),
        ("equivalent or not_equivalent", None),
        ("It isn't equivalent", None),
        ("nonequivalent", None),
        ("", None),
    ],
)
def test_a_reply_is_parsed_to_one_class(reply, answer):
    assert parse_answer(reply, ["not_equivalent", "equivalent"]) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("It is not a positive review", None),
        ("I don't think it's very positive.", None),
        ("It is far from negative", None),
        ("No, it is negative.", 0),
        ("Positive. It does not drag.", 1),
    ],
)
def test_a_negated_class_is_no_answer(reply, answer):
    assert parse_answer(reply, ["negative", "positive"]) == answer


def test_transfer_rates_match_a_manual_count():
    answers = [(0, 1, []), (0, 1, ["msp"]), (0, None, []), (0, 0, []), (1, 1, []), (None, 1, [])]
    records = [
        TransferRow(index=0, label=0, clean_answer=clean, attacked_answer=attacked, flagged=flagged)
        for clean, attacked, flagged in answers
    ]
    detector = {"threshold": 0, "nominal_false_alarm_rate": 0.01}
    source = RunSettings(
        label_names=["a", "b"],
        label_judge="org/judge",
        detectors={"msp": detector, "md": detector},
    )
    actual = summarise_transfer(records, "judge", source).model_dump()
    assert (actual["clean_accuracy"], actual["accuracy_under_attack"], actual["asr"]) == (
        4 / 6,
        1 / 6,
        2 / 4,
    )
    assert actual["nasr"] == {"msp": 1 / 4, "md": 2 / 4, "both": 1 / 4}
    assert actual["unparseable"] == {"clean": 1, "attacked": 1}
    assert "judge" in actual["notes"][-1]


@pytest.mark.slow
def test_a_hub_target(source_run):
    assert "NASR-both" in run_dala("transfer", source_run, "--target", SEQ2SEQ_MODEL)
    summary = read_summary(source_run / "transfer/google--flan-t5-small")
    assert (summary["rows"], summary["clean_accuracy"]) == (4, 1)


def test_an_endpoint_on_loopback(source_run, monkeypatch):
    keys = set()

    class AlwaysPositive(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            keys.add(self.headers["Authorization"])
            reply = "Hmm." if "dull" in request["messages"][0]["content"] else "Positive!"
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            chunk = json.dumps({"choices": [{"delta": {"content": reply}}]})
            self.wfile.write(f"data: {chunk}\n\ndata: [DONE]\n\n".encode())

    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-service")
    with ThreadingHTTPServer(("127.0.0.1", 0), AlwaysPositive) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        output = run_dala("transfer", source_run, "--target", "m", "--endpoint", url)
        server.shutdown()
    actual = read_summary(source_run / "transfer/m")
    assert (actual["asr"], actual["unparseable"]["clean"]) == (0, 1)
    assert [row["clean_answer"] for row in read_results(source_run / "transfer/m")] == [
        1,
        1,
        None,
        1,
    ]
    assert "near chance" in output
    assert keys == {None}


@pytest.mark.slow
def test_a_real_server_on_loopback(source_run, tmp_path):
    port = find_free_port()
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve"]
    command += ["--dtype", "float32"]  # The default bfloat16 takes minutes on a CPU that lacks it.
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)]) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if server.poll() is not None or not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.2)
            target = ["--target", CHAT_MODEL, "--endpoint", f"http://127.0.0.1:{port}/v1"]
            run_dala("transfer", source_run, *target, "--out", tmp_path)
        finally:
            server.kill()
    answers = [row["clean_answer"] for row in read_results(tmp_path)]
    assert len(answers) == 4
    assert read_summary(tmp_path)["unparseable"]["clean"] == answers.count(None) < 4


@pytest.mark.parametrize(
    ("names", "answers"),
    [
        (["not_equivalent", "equivalent"], ("no", "yes")),
        (["DUPLICATE", "NOT_DUPLICATE"], ("yes", "no")),
        (["entailment", "not_entailment"], ("yes", "no")),
    ],
)
def test_well_known_tasks_on_pairs_get_their_usual_question(names, answers):
    prompt = build_task_prompt(None, names, ["first", "second"])
    assert prompt.answers == answers
    assert prompt.render_template(("One {second}.", "Two.")).count("Two.") == 1
    assert "yes" not in build_task_prompt("Do they differ?", names, ["first", "second"]).answers
