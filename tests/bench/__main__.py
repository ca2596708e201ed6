import argparse
import functools
import json
import os
import resource
from pathlib import Path

from deploy.local import linux
from deploy.local.control import Cluster, forget_proxies
from deploy.local.layout import REPOSITORY, search_path

from . import plot, report
from .contenders import Keda, Weir
from .parts import PARTS, QUICK, Sizes
from .stage import Stage


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m bench")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), metavar="PART")
    parser.add_argument("--keda", type=Path, help="a KEDA operator binary to run beside Weir")
    parser.add_argument("--keda-crds", type=Path, help="the file or folder of its CRDs")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it works")
    parser.add_argument("--out", type=Path, default=REPOSITORY / "build/bench")
    arguments = parser.parse_args()
    if bool(arguments.keda) != bool(arguments.keda_crds):
        parser.error("--keda and --keda-crds go together")
    for path in (arguments.keda, arguments.keda_crds):
        if path and not path.exists():
            parser.error(f"{path} does not exist")
    return arguments


def isolate():
    os.environ["PATH"] = search_path()
    forget_proxies()
    linux.isolate_network()
    linux.ip("address", "add", f"{Cluster.address}/32", "dev", "lo")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))


def main():
    arguments = parse_arguments()
    isolate()
    contenders = [Weir()]
    if arguments.keda:
        contenders += [Keda(arguments.keda.absolute(), lifted=lifted) for lifted in (False, True)]
    new_stage = functools.partial(Stage, f"bench-{os.getpid()}", arguments.keda_crds)
    arguments.out.mkdir(parents=True, exist_ok=True)
    results = {}
    for part in arguments.only:
        measurements = PARTS[part](new_stage, contenders, QUICK if arguments.quick else Sizes())
        for what, who, figures in measurements:
            print(f"measured {what}: {who}", flush=True)
            results.setdefault(what, {})[who] = figures
            (arguments.out / "results.json").write_text(json.dumps(results))
    text = report.render(results)
    (arguments.out / "report.md").write_text(text)
    plot.draw(results, arguments.out / "performance.svg")
    print(f"\n{text}\nThe samples, these tables and a plot are in {arguments.out}")


main()
