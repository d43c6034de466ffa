"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from textattack_dala.cli.groups import OptionGroup
from textattack_dala.domain.defaults import BLACK_BOX_QUERY_BUDGET, DEFAULT_JUDGE
from textattack_dala.domain.errors import DalaError
from textattack_dala.edits.registry import get_kind_names
from textattack_dala.victims.options import DEFAULT_REQUEST, ServerOptions, VictimOptions
lazy from textattack_dala import api
lazy from textattack_dala.data import DataOptions
lazy from textattack_dala.data.layout import Layout


def define_option(help_text: str, *names: str, panel: str | None = None, **settings: Any) -> Any:
    return typer.Option(*names, help=help_text, rich_help_panel=panel, **settings)


DATA_PANEL, GRADING_PANEL, SEARCH_PANEL, VICTIM_PANEL, SERVER_PANEL = (
    "Data",
    "Grading",
    "Search",
    "Victim",
    "Server",
)
StringList = list[str] | None
DATA_HELP = (
    "A CSV, TSV, text, JSON, Excel or Parquet file, or DATA_SET:SPLIT or DATA_SET:CONFIG:SPLIT."
)

Model = Annotated[str, define_option("The victim: a hub name, a directory, FILE.py:NAME or a URL.")]
Kit = Annotated[
    Path | None,
    define_option("The kit. Default: $DALA_KIT, the one cached for the model, or none."),
]
Train = Annotated[str | None, define_option("Training rows, to fit a kit before the attack.")]
Seed = Annotated[int, define_option("Seeds every random choice.", min=0)]
TrustCode = Annotated[
    bool, define_option("Run code distributed with the model.", "--trust-remote-code")
]
Overwrite = Annotated[bool, define_option("Overwrite existing output.", "--overwrite")]
Count = Annotated[
    int | None, define_option("Take the first N rows.", "-n", panel=DATA_PANEL, min=1)
]
TrustLabels = Annotated[
    bool,
    define_option("Skip the checks of label order and of -1.", "--trust-labels", panel=DATA_PANEL),
]
Protect = Annotated[StringList, define_option("Words that must not change.", panel=DATA_PANEL)]
EditColumns = Annotated[
    StringList, define_option("The columns of a pair that may change.", panel=DATA_PANEL)
]
ChunkRows = Annotated[
    int | None,
    define_option("Rows per saved chunk. Default: a few seconds of work.", min=1, max=4096),
]

QueryBudget = Annotated[
    int | None,
    define_option(
        f"The search's query limit per row. Default: {BLACK_BOX_QUERY_BUDGET:,} for a function "
        "or a server, and otherwise none.",
        panel=SEARCH_PANEL,
        min=1,
    ),
]
Edits = Annotated[
    StringList,
    define_option(
        f"The kinds of edit: {', '.join(get_kind_names())}, or a custom one as FILE.py:CLASS. "
        "Default: the preset's.",
        panel=SEARCH_PANEL,
    ),
]
Aim = Annotated[
    StringList,
    define_option(
        "The detectors that you run, which a finding must then pass.", panel=SEARCH_PANEL
    ),
]
ParaphrasesFile = Annotated[
    Path | None,
    define_option(
        "A file from `dala paraphrase`, which adds paraphrase edits.", panel=SEARCH_PANEL
    ),
]
Target = Annotated[str | None, define_option("The class to flip to.", panel=SEARCH_PANEL)]

LabelNames = Annotated[
    StringList, define_option("The victim's class names, in its order.", panel=VICTIM_PANEL)
]
Prompt = Annotated[
    str | None,
    define_option(
        "For a language model: sst2, cola, rte, mrpc, or a text with {text}.", panel=VICTIM_PANEL
    ),
]
Endpoint = Annotated[
    str | None,
    define_option(
        "The OpenAI-compatible base URL. The key is read from $DALA_API_KEY.", panel=VICTIM_PANEL
    ),
]
Task = Annotated[
    str | None,
    define_option("A question about the label, to check that as well.", panel=GRADING_PANEL),
]
Language = Annotated[
    str | None, define_option("The texts' language, as in de or id. Default: en.", panel=DATA_PANEL)
]
FalseAlarmRate = Annotated[
    float | None,
    define_option(
        "The share of clean rows that a detector may flag. Default: 0.01.", panel=GRADING_PANEL
    ),
]


def parse_list_option(values: StringList) -> list[str]:
    """Return the items of a list option, which may be repeated or comma-separated."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]


def build_data_options(
    count: Count = None,
    shuffle: Annotated[
        bool, define_option("Sample the N rows at random.", "--shuffle", panel=DATA_PANEL)
    ] = False,
    text_columns: Annotated[
        StringList, define_option("The text column, or the two of a pair.", panel=DATA_PANEL)
    ] = None,
    label_column: Annotated[
        str | None, define_option("The label column, or `none`.", panel=DATA_PANEL)
    ] = None,
    label_map: Annotated[
        StringList,
        define_option("Map the file's labels to classes: bad=0,good=1.", panel=DATA_PANEL),
    ] = None,
    encoding: Annotated[str, define_option("The file's encoding.", panel=DATA_PANEL)] = "utf-8",
    separator: Annotated[
        str | None,
        define_option("A character, `tab`, or `none` for one text per line.", panel=DATA_PANEL),
    ] = None,
    header: Annotated[
        bool | None, define_option("Whether the file has a header line.", panel=DATA_PANEL)
    ] = None,
    quotes: Annotated[
        bool | None, define_option("Whether quotation marks enclose texts.", panel=DATA_PANEL)
    ] = None,
    sheet: Annotated[
        str | None, define_option("The sheet of a workbook.", panel=DATA_PANEL)
    ] = None,
    seed: Seed = 0,
) -> "api.DataOptions":  # noqa: UP037  # Unquoted, reading the signature would import the API.
    pairs = [
        item.replace(":", "=") if "=" not in item else item for item in parse_list_option(label_map)
    ]
    if not all("=" in pair for pair in pairs):
        raise DalaError("--label-map takes FILE_LABEL=VICTIM_CLASS pairs, as in bad=0,good=1.")

    mapping = dict(pair.rsplit("=", 1) for pair in pairs)
    layout = Layout(encoding, separator, header, quotes, sheet)
    return DataOptions(
        parse_list_option(text_columns), label_column, mapping, count, shuffle, seed, layout
    )


def build_server_options(
    texts_per_request: Annotated[
        int, define_option("The maximum texts per request.", panel=SERVER_PANEL)
    ] = ServerOptions.texts_per_request,
    concurrency: Annotated[
        int, define_option("The maximum concurrent requests.", panel=SERVER_PANEL)
    ] = ServerOptions.concurrency,
    rate_limit: Annotated[
        float | None, define_option("The maximum requests per second.", panel=SERVER_PANEL)
    ] = ServerOptions.rate_limit,
    timeout: Annotated[
        float, define_option("The maximum seconds per response.", panel=SERVER_PANEL)
    ] = ServerOptions.timeout,
    retries: Annotated[
        int, define_option("The maximum retries of a failed request.", panel=SERVER_PANEL)
    ] = ServerOptions.retries,
    max_queries: Annotated[
        int | None,
        define_option("The maximum texts sent, across resumes.", panel=SERVER_PANEL),
    ] = ServerOptions.max_queries,
) -> ServerOptions:
    return ServerOptions(**locals())


Server = Annotated[ServerOptions, OptionGroup(build_server_options)]


def build_victim_options(
    server: Server,
    positive: Annotated[
        str | None,
        define_option(
            "The label to attack, of a multi-label or single-score head.", panel=VICTIM_PANEL
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        define_option("The score from which --positive applies. Default: 0.5.", panel=VICTIM_PANEL),
    ] = None,
    abstain: Annotated[
        str | None,
        define_option("The label by which the victim declines to answer.", panel=VICTIM_PANEL),
    ] = None,
    prompt: Prompt = None,
    endpoint: Endpoint = None,
    normalise: Annotated[
        bool,
        define_option(
            "Apply Unicode folding and spelling correction first.",
            "--normalise",
            panel=VICTIM_PANEL,
        ),
    ] = False,
    request: Annotated[
        str | None,
        define_option(f"The request's JSON. Default: {DEFAULT_REQUEST}.", panel=SERVER_PANEL),
    ] = None,
    answer_path: Annotated[
        str | None, define_option("The JMESPath of a response's answers.", panel=SERVER_PANEL)
    ] = None,
) -> VictimOptions:
    return VictimOptions(**locals())


def build_grading_options(
    judge: Annotated[
        str | None,
        define_option(
            f"What judges the edits that have no certificate: {DEFAULT_JUDGE} (the default, small "
            "English models), an instruction model, a model at --judge-endpoint, or a classifier "
            "that also checks the label.",
            panel=GRADING_PANEL,
        ),
    ] = None,
    judge_endpoint: Annotated[
        str | None,
        define_option(
            "The OpenAI-compatible base URL that serves --judge. Its key is $DALA_JUDGE_API_KEY.",
            metavar="URL",
            panel=GRADING_PANEL,
        ),
    ] = None,
    no_judge: Annotated[
        bool,
        define_option(
            "Skip all grading that needs another model.", "--no-judge", panel=GRADING_PANEL
        ),
    ] = False,
    task: Task = None,
    label_names: LabelNames = None,
    language: Language = None,
    false_alarm_rate: FalseAlarmRate = None,
    trust_labels: TrustLabels = False,
    detector: Annotated[
        StringList,
        define_option(
            "Additional detectors: rde, masking, misspellings or FILE.py:CLASS.",
            panel=GRADING_PANEL,
        ),
    ] = None,
    calibrate_on: Annotated[
        str | None, define_option("Training rows to calibrate --detector.", panel=GRADING_PANEL)
    ] = None,
    fail_above: Annotated[
        float | None,
        define_option(
            "Exit with 1 if the metric is above this, or undefined.",
            panel=GRADING_PANEL,
            min=0,
            max=1,
        ),
    ] = None,
    fail_metric: Annotated[
        str | None,
        define_option(
            "For --fail-above: valid_asr, valid_asr_edits.1, valid_asr_queries.30, valid_nasr, "
            "asr, nasr.both, ... Default: valid_asr; valid_nasr with --aim; nasr.both for "
            "evade and paper.",
            panel=GRADING_PANEL,
        ),
    ] = None,
    fail_abstention_above: Annotated[
        float | None,
        define_option(
            "A separate limit on abstentions. Default: they count against --fail-above.",
            panel=GRADING_PANEL,
            min=0,
            max=1,
        ),
    ] = None,
) -> "api.Grading":  # noqa: UP037
    return api.Grading(
        judge=judge,
        judge_endpoint=judge_endpoint,
        no_judge=no_judge,
        task=task,
        label_names=parse_list_option(label_names),
        language=language,
        false_alarm_rate=false_alarm_rate,
        trust_labels=trust_labels,
        detectors=parse_list_option(detector),
        calibrate_on=calibrate_on,
        gate=api.Gate(fail_above, fail_metric, fail_abstention_above),
    )


Rows = Annotated["api.DataOptions", OptionGroup(build_data_options)]
Victim = Annotated[VictimOptions, OptionGroup(build_victim_options)]
Grading = Annotated["api.Grading", OptionGroup(build_grading_options)]
UngatedGrading = Annotated[
    "api.Grading",
    OptionGroup(build_grading_options, ("fail_above", "fail_metric", "fail_abstention_above")),
]
