"""Times `openadmix fit` and fastmixture2 as whole processes, and scores both with score_fit.py."""

import argparse
from pathlib import Path

import numpy as np

from harness import OPENADMIX, PANELS, WORK, panel, peer, print_header, print_row, timed
from score_fit import score

HEADLINE = ["few", "gappy", "middling", "crowd", "dense", "dozen"]


def compare(prefix: Path, k: int, threads: int) -> tuple[float, float, float]:
    """The seconds of the peer, of maximum likelihood and of the default."""
    ours, theirs = WORK / f"ours.{prefix.name}", WORK / f"peer.{prefix.name}"
    peer_seconds = timed(peer(), "--bfile", prefix, "-k", k, "--threads", threads, "--out", theirs)
    command = OPENADMIX, "fit", prefix, "-k", k, "--threads", threads, "--out", ours, "--quiet"
    default, ml = timed(*command), timed(*command, "--estimator", "ml")
    loglik = score(str(prefix), f"{ours}.{k}.Q", f"{ours}.{k}.P")["loglik"]
    peer_loglik = score(str(prefix), f"{theirs}.K{k}.s42.Q", f"{theirs}.K{k}.s42.P")["loglik"]
    print_row(prefix.name, k, *cells(peer_seconds, ml, default), f"{loglik:.2f}", f"{loglik - peer_loglik:+.2f}")
    return peer_seconds, ml, default


def cells(peer_seconds: float, *ours: float) -> list[str]:
    return [f"{peer_seconds:.1f}", *(text for own in ours for text in (f"{own:.2f}", f"{peer_seconds / own:.1f}"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=HEADLINE, help="panels, or PLINK prefixes")
    parser.add_argument("-k", type=int, nargs="+", help="needed for a PLINK prefix")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    if not args.k and set(args.data) - set(PANELS):
        parser.error(f"give -k, or choose among {', '.join(PANELS)}")
    cases = [
        (panel(name) if name in PANELS else Path(name), k) for name in args.data for k in args.k or [PANELS[name][1]]
    ]
    peer()
    print_header(
        "data", "K", "fastmixture2 (s)", "ml (s)", "ratio", "default (s)", "ratio", "log-likelihood", "less the peer's"
    )
    seconds = np.array([compare(*case, args.threads) for case in cases])
    print_row("all", "", *cells(*seconds.sum(axis=0)), "", "")
    print_row("geometric mean", "", *cells(*np.exp(np.log(seconds).mean(axis=0))), "", "")


if __name__ == "__main__":
    main()
