"""Compile every kernel launch of a batch for an H100, with no GPU, and print the kernels' names."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction, mangle_type

import optionpde as op
from optionpde.nn.backends.triton import batch
from optionpde.pinn.batched import rounds


def compile_instead(kernel, *arguments, grid, warmup, **options):
    given = list(zip(kernel.params, arguments, strict=True))
    constants = {p.name: value for p, value in given if p.is_constexpr}
    types = {p.name: "constexpr" if p.is_constexpr else mangle_type(value) for p, value in given}
    built = triton.compile(ASTSource(kernel, types, constants), GPUTarget("cuda", 90, 32), options)
    assert built.asm["cubin"]
    print(built.name)


if __name__ == "__main__":
    JITFunction.run, batch.DEVICE = compile_instead, "cpu"
    for problem in (op.examples.barles_soner(), op.examples.heston()):
        run = op.Pinn(device="cpu", fixed_points=100, movable_points=10).build_training(problem)
        batch.Batch([rounds.begin_batch_item(run)]).step()
