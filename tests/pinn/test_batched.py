"""The batched back end against the CPU's: on a GPU if there is one, or else in the interpreter."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import optionpde as op
from optionpde.nn.architecture import Architecture
from optionpde.nn.backends.triton.batch_item import BatchItem, KernelSignature
from optionpde.nn.optimizers import OptimizerConfig, minimize
from optionpde.nnlci.data import DataSet
from optionpde.nnlci.learners import Patch, Published
from optionpde.pinn import fused, placement
from optionpde.pinn.batched.curves import has_one_curve
from optionpde.pinn.method import build_solution, has_diverged
from optionpde.runs.pinn_job import PinnJob
from optionpde.runs.store import Store
from optionpde.runs.sweep import run_sweep

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # from masked-out lanes
rounds = pytest.importorskip("optionpde.pinn.batched.rounds", reason="Triton is for Linux only")
verification = pytest.importorskip("optionpde.pinn.batched.verification")
Batch = rounds.Batch

SMALL = op.Pinn(
    rounds=2, adam_steps=2, lbfgs_steps=3, fixed_points=30, movable_points=10, terminal_points=8,
    boundary_points=8, candidates=200, width=6, depth=3, dtype="float64", backend="batched",
)  # fmt: skip
CEV = op.examples.cev()
THREE_ASSET_MODEL = op.BlackScholes(0.03, (0.2, 0.3, 0.4), 0.01, 0.3)
PROBLEMS = {
    "source": op.examples.black_scholes(),
    "identity": op.examples.barles_soner(cost=3),
    "true psi": op.examples.barles_soner(psi="exact", cost=0.3),
    "stretched": op.Problem(op.Heston(0.03, 2, 0.1, 0.5, -0.7, 0.02), op.Call(100, 2)),
    "three assets": op.Problem(THREE_ASSET_MODEL, op.Digital((90, 100, 110), 0.5)),
}
MIXED = [
    {"variant": "pinn", "depth": 2, "fixed_points": 100},
    {"variant": "am-pirn", "depth": 5, "seed": 1, "parabolic": True},
    {"variant": "am-pirn", "depth": 4, "seed": 2},
]


def start_run(problem, **changes):
    run = SMALL.replace(**changes).build_training(problem)
    noise = np.random.default_rng(0).standard_normal(len(run.weights))
    run.weights = run.weights + (0.05 * noise).astype(run.dtype)  # so that the biases count too
    return run


def compute_totals(runs):
    batch = Batch([rounds.begin_batch_item(run) for run in runs])
    batch.evaluate()
    rows = batch.totals.cpu().numpy()
    return [np.r_[row[-1], row[: len(run.weights)]] for row, run in zip(rows, runs, strict=True)]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_a_run_in_a_batch_has_the_loss_and_gradient_that_it_has_alone(name, dtype):
    runs = [start_run(PROBLEMS[name], width=20, dtype=dtype, **changes) for changes in MIXED]
    together = compute_totals(runs)
    assert (compute_totals(runs[1:2])[0] == together[1]).all()
    tolerance = 1e-5 if dtype == "float32" else 1e-7 if name == "true psi" else 1e-11
    for run, actual in zip(runs, together, strict=True):
        setting = run.network, run.collocation.normalization, np.dtype(float)
        loss, gradient = fused.make_objective(*setting, *run.begin_round())(
            run.weights.astype(float)
        )
        assert actual[0] == pytest.approx(loss, rel=tolerance)
        assert np.linalg.norm(actual[1:] - gradient) < tolerance * np.linalg.norm(gradient)


def test_runs_end_as_on_the_cpu_and_one_that_diverges_leaves_the_others_untouched():
    methods = [
        SMALL,
        SMALL.replace(learning_rate=1e300),
        SMALL.replace(variant="wam-pinn", depth=2, line_search=False, adam_steps=0, rounds=3),
        SMALL.replace(variant="pinn", tolerance=1e9, lbfgs_steps=0),
    ]
    runs = [method.build_training(CEV) for method in methods]
    finished = [run for run in rounds.train_together(runs) if run.is_finished]
    assert finished == [runs[k] for k in (1, 3, 0, 2)]
    assert [has_diverged(build_solution(run)) for run in runs] == [False, True, False, False]
    assert (op.solve(CEV, SMALL).arrays["weights"] == runs[0].weights).all()
    for k in (0, 2, 3):
        actual, expected = build_solution(runs[k]), methods[k].replace(backend="fused").fit(CEV)
        assert actual.arrays.keys() == expected.arrays.keys()
        for name, array in expected.arrays.items():
            np.testing.assert_allclose(actual.arrays[name], array, atol=1e-9)
        for one, other in zip(actual.details["history"], expected.details["history"], strict=True):
            assert one | {"seconds": 0} == pytest.approx(other | {"seconds": 0})


def rosenbrock(x):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2 + x[2] ** 4, np.array(
        [
            -400 * x[0] * (x[1] - x[0] ** 2) - 2 * (1 - x[0]),
            200 * (x[1] - x[0] ** 2),
            4 * x[2] ** 3,
            0,
        ]
    )


OPTIMIZER_CASES = {
    "a full ring of history": (rosenbrock, OptimizerConfig(3, 0.1, 25, 3, weight_decay=0.01)),
    "a fixed step": (rosenbrock, OptimizerConfig(0, 0.1, 8, 5, fixed_step=0.1)),
    "a NaN region": (
        lambda x: ((x - 90) @ (x - 90) if x.max() < 50 else np.nan, 2 * (x - 90)),
        OptimizerConfig(0, 0.1, 1, 5),
    ),
    "a wrong gradient": (lambda x: (x @ x, -x), OptimizerConfig(0, 0.1, 5, 5)),
    "no gradient": (lambda x: (1.0, 0 * x), OptimizerConfig(0, 0.1, 5, 5)),
}


@pytest.mark.parametrize("name", OPTIMIZER_CASES)
def test_the_optimiser_takes_the_cpus_steps(name):
    (function, config), start = OPTIMIZER_CASES[name], np.array([-1.2, 1.0, 0.7, 0.1])

    class FunctionBatch(Batch):
        def evaluate(self):
            loss, gradient = function(self.get_weights()[0])
            self.totals[0, :4], self.totals[0, -1] = torch.tensor(gradient), loss

        def advance(self, steps):
            self.step()

    points = np.zeros((1, 1, 1)), np.zeros((2, 1))
    item = BatchItem(
        KernelSignature("float64", 1, 1, 1), Architecture(1, 1, 1), start, config, *points
    )
    (actual,), expected = FunctionBatch([item]).finish(), minimize(function, start, config)
    np.testing.assert_allclose(actual.weights, expected.weights, rtol=1e-7)
    assert actual[1:] == pytest.approx(expected[1:], rel=1e-7)


def test_a_sweep_too_large_for_the_memory_is_split():
    runs = [start_run(p, seed=n) for n in range(5) for p in (CEV, PROBLEMS["identity"])]
    assert rounds.split_into_batches(runs, np.inf) == [runs[::2], runs[1::2]]
    large = [start_run(CEV, seed=n, width=20, fixed_points=5000) for n in range(5)]
    batch = Batch([rounds.begin_batch_item(run) for run in large[:2]])
    used_bytes = (
        sum(t.nbytes for t in vars(batch).values() if torch.is_tensor(t)) - batch.scratch.nbytes
    )
    assert rounds.split_into_batches(large, 1.1 * used_bytes) == [large[:2], large[2:4], large[4:]]
    with pytest.raises(ValueError, match="one run needs"):
        rounds.split_into_batches(large, 0.4 * used_bytes)


def test_a_sweep_can_be_stopped_and_resumed(tmp_path):
    class InterruptingStore(Store):
        def put(self, job, result):
            if len([*tmp_path.iterdir()]) == 3:
                raise KeyboardInterrupt
            super().put(job, result)

    short = SMALL.replace(rounds=1, lbfgs_steps=1)
    runs = [
        PinnJob(p, short.replace(seed=n)) for n in range(2) for p in (CEV, PROBLEMS["identity"])
    ]
    runs.append(PinnJob(CEV, short.replace(seed=2, backend="fused")))
    with pytest.raises(KeyboardInterrupt):
        run_sweep(runs, InterruptingStore(tmp_path), workers=1)
    saved = {path: path.read_bytes() for path in tmp_path.iterdir()}
    resumed = run_sweep(runs, Store(tmp_path), workers=1)
    assert len(saved) == 3 and all(path.read_bytes() == old for path, old in saved.items())
    for run, result in zip(runs, resumed, strict=True):
        alone = run.compute()
        assert (result.arrays["weights"] == alone.arrays["weights"]).all()
        assert Store(tmp_path).get(run).method.backend == run.method.backend


def test_a_record_names_the_gpu_only_if_it_trained_there(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "NVIDIA mock")
    run = PinnJob(CEV, SMALL.replace(backend="fused", rounds=1))
    solution = run.method.fit(CEV)
    on_gpu = replace(solution, method=solution.method.replace(backend="batched", device="cuda"))
    assert "NVIDIA mock" in run.build_record(on_gpu).details["hardware"]
    assert "NVIDIA" not in run.build_record(solution).details["hardware"]


@pytest.mark.parametrize(
    "learner", [Patch(iterations=6, samples=150), Published(epochs=3, width=15)], ids=type
)
def test_a_corrector_ends_as_on_the_cpu(learner):
    family, learner = op.Digitals(assets=2), learner.replace(dtype="float64")
    data = DataSet(family=family, meshes=family.meshes.replace(cells=(8, 8), steps=4))
    solved = [data.solved(row) for row in family.spread_out(3)]
    actual, expected = (learner.fit(data, solved[:2], solved[2:], d) for d in ("cuda", "cpu"))
    np.testing.assert_allclose(actual.weights, expected.weights, atol=1e-8)


class TimeDependentFeedback(op.BarlesSoner):
    def feedback(self, term, time_to_maturity):
        return term * (1 + time_to_maturity), 1 + time_to_maturity + 0 * term


def select_devices(runs, cores):
    resolved = [(p, method.resolve_defaults(len(p.model.states))) for p, method in runs]
    return [(s.device, s.backend) for s in placement.assign_devices(resolved, cores)]


def test_auto_takes_the_gpu_only_for_enough_work(monkeypatch):
    monkeypatch.setattr(placement, "has_cuda", lambda: True)
    monkeypatch.setattr(verification, "find_gpu_fault", lambda runs: None)
    paper, heston = op.Pinn(), op.examples.heston()
    assert select_devices([(CEV, SMALL.replace(backend=None))] * 50, 2) == [("cpu", "fused")] * 50
    assert select_devices([(CEV, paper.replace(rounds=2))], 1) == [("cpu", "fused")]
    assert select_devices([(heston, paper)], 1) == [("cuda", "batched")]
    sweep = [(CEV, paper)] * 50 + [(CEV, paper.replace(device="cpu"))]
    assert select_devices(sweep, 2) == [("cuda", "batched")] * 50 + [("cpu", "fused")]
    monkeypatch.setattr(placement, "has_cuda", lambda: False)
    assert select_devices([(heston, paper)], 1) == [("cpu", "fused")]


def scale_totals(columns):
    class FaultyBatch(Batch):
        def evaluate(self):
            super().evaluate()
            self.totals[:, columns] *= 1.001

    return FaultyBatch


class BatchWithoutReplay(Batch):
    def advance(self, steps):
        self.step()


@pytest.mark.parametrize(
    ("batch_class", "fault"),
    [
        (scale_totals(slice(-1, None)), "loss"),
        (scale_totals(slice(-1)), "gradient"),
        (BatchWithoutReplay, "graph replay"),
        (Batch, None),
    ],
)
def test_auto_uses_the_gpu_only_if_it_agrees_with_the_cpu(batch_class, fault, monkeypatch):
    monkeypatch.setattr(placement, "has_cuda", lambda: True)
    monkeypatch.setattr(verification, "Batch", batch_class)
    if rounds.DEVICE == "cpu":  # the interpreter is slow, and has no graph to replay
        monkeypatch.setattr(verification, "ADAM_STEPS", 3)
    runs = [(CEV, op.Pinn(depth=3))] * 50
    if fault is None:
        assert select_devices(runs, 2) == [("cuda", "batched")] * 50
        return
    with pytest.warns(UserWarning, match=f"its {fault} has a relative error"):
        assert select_devices(runs, 2) == [("cpu", "fused")] * 50


def test_what_a_batch_cannot_hold_goes_to_autograd(monkeypatch):
    monkeypatch.setattr(placement, "require_cuda", lambda: None)
    time_dependent, cuda = (
        op.Problem(TimeDependentFeedback(0.1, 0.2, 0.02), op.Call(40, 1)),
        op.Pinn(device="cuda"),
    )
    assert has_one_curve(op.BarlesSoner(0.1, 0.2, 0), 1) and not has_one_curve(
        time_dependent.model, 1
    )
    runs = [(time_dependent, cuda), (CEV, cuda.replace(width=100)), (PROBLEMS["true psi"], cuda)]
    assert [backend for _, backend in select_devices(runs, 1)] == ["torch", "torch", "batched"]
    with pytest.raises(ValueError, match="cannot be tabulated"):
        op.solve(time_dependent, SMALL)


def test_the_kernels_compile_for_a_gpu(tmp_path):
    """The interpreter accepts Python that Triton's compiler does not."""
    script = Path(__file__).with_name("compile_for_hopper.py")
    settings = {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    names = subprocess.check_output([sys.executable, script], env=os.environ | settings, text=True)
    assert names.split() == ["compute_tile_gradients", "sum_tiles", "compute_next_trials"] * 2
