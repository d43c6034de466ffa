"""`dala paraphrase`."""

from pathlib import Path
from typing import Annotated

from textattack_dala.cli import options as o
from textattack_dala.cli.groups import OptionGroup
from textattack_dala.cli.options import define_option
from textattack_dala.cli.terminal import print_lines
from textattack_dala.victims.options import ServerOptions
lazy from textattack_dala import api


def paraphrase(
    model: Annotated[
        str,
        define_option("An instruction model: a hub name, a directory, or a name at --endpoint."),
    ],
    data: Annotated[str, define_option(f"The texts. {o.DATA_HELP}")],
    out: Annotated[Path, define_option("The JSON Lines file to write or to extend.")],
    endpoint: o.Endpoint = None,
    protect: o.Protect = None,
    edit_columns: o.EditColumns = None,
    language: o.Language = None,
    *,
    rows: Annotated[
        "api.DataOptions",  # noqa: UP037
        OptionGroup(o.build_data_options, ("label_column", "label_map")),
    ],
    server: Annotated[ServerOptions, OptionGroup(o.build_server_options, ("texts_per_request",))],
) -> None:
    """Ask a language model for small substitutions in each text. Run it again to resume."""
    counts = api.paraphrase(
        model,
        data,
        out=out,
        endpoint=endpoint,
        protect=o.parse_list_option(protect),
        edit_columns=o.parse_list_option(edit_columns),
        language=language,
        rows=rows,
        server=server,
    )
    lines = [
        f"Added {counts.substitution_count:,} substitutions for {counts.added_text_count:,} texts "
        f"to {out}. Pass it to `dala attack` or `dala scan` as --paraphrases."
    ]
    details = {
        "Texts that were in the file already": counts.existing_text_count,
        "Texts with no usable substitution": counts.empty_text_count,
        "Texts that the server refused": counts.refused_text_count,
        "Substitutions that failed a check": counts.rejected_substitution_count,
    }
    print_lines(*lines, *(f"{title}: {count:,}" for title, count in details.items() if count))
