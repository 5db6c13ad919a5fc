from benchmarks import load
from benchmarks.common.sections import run_sections
from benchmarks.load.pairing import pairing
from benchmarks.load.soak import soak
from benchmarks.load.streams import streams
from benchmarks.load.votes import votes

if __name__ == "__main__":
    run_sections(load.__doc__ or "", votes=votes, streams=streams, pairing=pairing, soak=soak)
