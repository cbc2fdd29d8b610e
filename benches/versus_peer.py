"""Times `openadmix fit` and fastmixture2 as whole processes, and scores both with score_fit.py."""

import argparse
from pathlib import Path

from harness import OPENADMIX, PANELS, WORK, panel, peer, print_header, print_row, timed
from score_fit import score


def compare(prefix: Path, k: int, threads: int) -> tuple[float, float]:
    ours, theirs = WORK / f"ours.{prefix.name}", WORK / f"peer.{prefix.name}"
    peer_seconds = timed(peer(), "--bfile", prefix, "-k", k, "--threads", threads, "--out", theirs)
    seconds = timed(OPENADMIX, "fit", prefix, "-k", k, "--threads", threads, "--out", ours, "--quiet")
    loglik = score(str(prefix), f"{ours}.{k}.Q", f"{ours}.{k}.P")["loglik"]
    peer_loglik = score(str(prefix), f"{theirs}.K{k}.s42.Q", f"{theirs}.K{k}.s42.P")["loglik"]
    times = f"{peer_seconds:.1f}", f"{seconds:.2f}", f"{peer_seconds / seconds:.1f}"
    print_row(prefix.name, k, *times, f"{loglik:.2f}", f"{loglik - peer_loglik:+.2f}")
    return peer_seconds, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=["psd5", "wide", "tall", "many"], help="panels, or PLINK prefixes")
    parser.add_argument("-k", type=int, nargs="+", help="needed for a PLINK prefix")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    if not args.k and set(args.data) - set(PANELS):
        parser.error(f"give -k, or choose among {', '.join(PANELS)}")
    cases = [
        (panel(name) if name in PANELS else Path(name), k) for name in args.data for k in args.k or [PANELS[name][1]]
    ]
    peer()
    print_header("data", "K", "fastmixture2 (s)", "openadmix (s)", "ratio", "log-likelihood", "less the peer's")
    peer_seconds, seconds = map(sum, zip(*(compare(*case, args.threads) for case in cases), strict=True))
    print_row("all", "", f"{peer_seconds:.1f}", f"{seconds:.2f}", f"{peer_seconds / seconds:.1f}", "", "")


if __name__ == "__main__":
    main()
