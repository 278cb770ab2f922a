"""The foreach pattern: an elementwise formula over lists, as one run through all their tensors."""

from tilewright import kernel as k
from tilewright.ascend.lower.elementwise import Elementwise
from tilewright.ascend.program.program import LIST_LIMIT


class Foreach(Elementwise):
    over_lists = True

    def InferShape(self, host: k.Host) -> None:
        self.check_call(host)

    def Tiling(self, host: k.Host) -> None:
        self.choose_routine(host)
        k.comment("Treat the list as one run, in which each tensor starts on a GM request.")
        first, *others = self.inputs
        self.tiling.tensorNum = host.length(first)
        host.require(self.tiling.tensorNum <= LIST_LIMIT, f"pass at most {LIST_LIMIT} tensors")
        counts, total = self.tiling.array("tensorDataNums", LIST_LIMIT), k.var("total", 0)
        for member in k.range(self.tiling.tensorNum, name="member"):
            counts[member] = host.shape(first, member).size
            for name in others:
                same = host.shape(name, member).size == counts[member]
                host.require(
                    same, f"give each tensor of {name} the shape of its partner in {first}"
                )
            total.set(total + k.align_up(counts[member], self.share_unit))
        self.tiling.totalDataNum = total
        pieces = k.min(self.tiling.tensorNum, total // self.share_unit)
        host.launch(self.cut_run(host, total, k.let("pieces", pieces)))
        self.pass_uniforms(host)

    def process(self, variant: int) -> None:
        passed = k.var("passed", 0)
        for member in k.range(self.tiling.tensorNum, name="member"):
            size = k.let("size", self.tiling.tensorDataNums[member])
            start = k.let("start", k.max(self.coreStart - passed, 0))
            end = k.let("end", k.min(self.coreEnd - passed, size))
            with k.when(start < end):
                self.Bind(member)
                self.walk_run(self.routines[variant], start, end)
            passed.set(passed + k.align_up(size, self.share_unit))

    def tile_length_in(self, elements: k.Scalar) -> k.Scalar:
        k.comment("Even tiles: a short last one would leave a buffer idle in every tensor.")
        longest = self.tiling.tileLength
        even = k.ceil_div(elements, k.ceil_div(elements, longest))
        return k.let("tileLength", k.min(k.align_up(even, self.share_unit), longest))

    def Bind(self, member: k.Scalar) -> None:
        for name in self.tensors:
            setattr(self, f"{name}Gm", getattr(self, f"{name}List")[member])
