"""What one loaded model has of the emulated NPU."""

from ge_mlir.codegen.cache import ObjectCache
from ge_mlir.codegen.entry import SCRATCH_SIZE
from ge_mlir.codegen.target import host_target
from ge_mlir.core.chips import CHIPS
from ge_mlir.core.options import Options
from ge_mlir.runtime.cores import shared_cores
from ge_mlir.runtime.hazards import Hazards
from ge_mlir.runtime.memory import DeviceMemory, map_pages
from ge_mlir.runtime.queues import Stream


class Device:
    def __init__(self, options: Options) -> None:
        self.memory = DeviceMemory(CHIPS[options.soc_version])
        self.target = host_target(options.max_isa)
        self.objects = ObjectCache(options.cache_dir)
        self.cores = shared_cores(options.threads, self.objects)
        self.scratch = map_pages(SCRATCH_SIZE)
        """That of the core which the calling thread is."""
        self.hazards = Hazards(options.sanitize)
        self.streams = [Stream()]
