"""Continue a crashed, failed, interrupted or suspended run, and print its final state.

fixir resume flow.yaml RUN_ID --store runs.db
fixir resume flow.yaml RUN_ID --store runs.db --pause ID --signal '{"approved": true}'
"""

import argparse

from ...runtime.durable.stores.addresses import opened
from ...runtime.flow import Result, RunOptions
from ..files import add_file_arguments, open_bundle
from .invocation import add_invocation_arguments, invoke, migrations_of
from .options import host_module, json_argument, link_flow


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("run_id", metavar="RUN_ID", help="as `run` printed it, or `runs` lists it")
    parser.add_argument("--store", metavar="DB", required=True, help="the store that has the run")
    parser.add_argument(
        "--signal", metavar="JSON|@FILE", help="the fields that a suspended run waits for"
    )
    parser.add_argument(
        "--pause", metavar="ID", help="the pause that the signal answers, or its signal id"
    )
    parser.add_argument(
        "--changes", metavar="JSON|@FILE", help="fields to overwrite in the saved state first"
    )
    add_invocation_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    bundle = open_bundle(arguments)
    signal, changes = json_argument(arguments, "signal"), json_argument(arguments, "changes")
    with opened(arguments.store) as store:
        summary = store.summary(arguments.run_id)
        if arguments.case is None and len(bundle.cases) > 1:
            # For an unknown run any case will do, since the resume is refused.
            runnable = (case.name for case in bundle.cases if case.program is not None)
            arguments.case = summary.case if summary else next(runnable, None)
        module = host_module(arguments)
        flow, migrations = link_flow(bundle, module, arguments), migrations_of(module, "MIGRATIONS")

        def call(options: RunOptions) -> Result:
            options["store"] = store
            return flow.resume(
                arguments.run_id,
                signal,
                pause=arguments.pause,
                changes=changes,
                migrations=migrations,
                **options,
            )

        return invoke(arguments, call, summary.id if summary else arguments.run_id)
