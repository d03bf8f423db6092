import faulthandler
import sys
import time

from support.random_graphs.check import check

faulthandler.enable()
first, count = map(int, sys.argv[1:])
findings = 0
for seed in range(first, first + count):
    try:
        check(seed)
    except Exception as error:
        findings += 1
        print(f"seed {seed}: {type(error).__name__}: {' '.join(str(error).split())[:300]}")
    if (done := seed + 1 - first) % 250 == 0 or done == count:
        print(f"{done} graphs, {findings} findings, {time.process_time():.0f} CPU seconds")
    sys.stdout.flush()
sys.exit(findings > 0)
