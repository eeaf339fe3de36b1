"""Import of torch modules, and of what torch's exporters make of them."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from ouroboros import InputError
from ouroboros.formats.networks import load_network

ROWS = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32) * 3


class Custom(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.a, self.b = nn.Linear(4, 4), nn.Linear(4, 2, bias=False)
        self.register_buffer("mean", torch.randn(4))
        self.spread = torch.rand(1, 4) + 0.5

    def forward(self, x, unused=None):
        return self.function(self, x)


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


def norm(width, kind=nn.BatchNorm1d, **options):
    layer = kind(width, **options)
    for tensor in layer.state_dict().values():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 2)
    return layer


def sequential():
    return nn.Sequential(
        *(nn.Flatten(), norm(4, affine=False), nn.Linear(4, 8), norm(8), nn.ReLU(inplace=True)),
        *(nn.Dropout(), nn.Sequential(nn.Linear(8, 8), nn.LeakyReLU(0.2)), nn.Identity()),
        *(nn.Unflatten(1, (2, 2, 2)), norm(2, nn.BatchNorm2d), nn.Flatten(), nn.Linear(8, 6)),
        *(nn.ReLU6(), nn.Linear(6, 5), nn.PReLU(), nn.Linear(5, 3), nn.Hardtanh(-0.5, 2)),
    )


def normalising():
    def forward(m, x):
        x = (x.view(x.size(0), -1) - m.mean) / m.spread.to(x.device)
        return m.b(functional.relu(m.a(x)).reshape(x.shape[0], 4)).clamp(max=0.5)

    return Custom(forward)


GOOD = {
    "sequential": sequential,
    "normalising": normalising,
    "one layer": lambda: nn.Linear(4, 2),
    "subclass": lambda: nn.Sequential(Doubled(4, 3), nn.ReLU()),
    "weight norm": lambda: nn.utils.parametrizations.weight_norm(nn.Linear(4, 2)),
    "shared layer": lambda: Custom(lambda m, x: m.a(torch.relu(m.a(x)).relu_())),
    "matmul": lambda: Custom(lambda m, x: 1 - (-x @ m.a.weight.t() + m.a.bias).mul(3).relu()),
    "functions": lambda: Custom(
        lambda m, x: functional.leaky_relu(
            functional.dropout(m.a(torch.flatten(x, 1)), 0.5, m.training), negative_slope=0.3
        ).clamp_min(-0.1)
    ),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_agrees(network, module):
    with torch.no_grad():
        expected = module.float().eval()(torch.tensor(ROWS)).numpy()
    np.testing.assert_allclose(network(ROWS), expected, atol=1e-5)


@pytest.mark.parametrize("name", GOOD)
def test_agrees_with_torch(name):
    module = GOOD[name]()
    assert_agrees(load_network(module), module)


@pytest.mark.parametrize("element", [torch.float64, torch.float16, torch.bfloat16])
def test_the_module_stays_as_it_was(element):
    module = sequential().to(element)
    module[2].eval()
    before = {name: each.clone() for name, each in module.state_dict().items()}
    network = load_network(module)
    assert module.training and module[3].training and not module[2].training
    for name, tensor in module.state_dict().items():
        assert tensor.dtype == before[name].dtype and tensor.equal(before[name])
    assert_agrees(network, module)


def test_weights_keep_their_bits():
    module = Custom(lambda m, x: m.b(m.a(x - m.mean)))
    network = load_network(module)
    assert network.centre.tobytes() == module.mean.numpy().tobytes()
    for layer, source in zip(network.layers, [module.a, module.b], strict=True):
        assert layer.weight.tobytes() == source.weight.detach().numpy().tobytes()


def hooked():
    module = nn.Sequential(nn.Linear(4, 2))
    module[0].register_forward_hook(lambda *arguments: arguments[2] + 1)
    return module


BAD = {
    r"layer '1' \(Softshrink\)": lambda: nn.Sequential(nn.Linear(4, 2), nn.Softshrink()),
    r"step 'sin' \(sin\)": lambda: Custom(lambda m, x: m.a(x).sin()),
    "no branch may depend": lambda: Custom(lambda m, x: m.a(x) if x.sum() > 0 else x),
    "must return tensors": lambda: Custom(lambda m, x: (m.a(x), 3)),
    "drops values": lambda: Custom(lambda m, x: functional.dropout(m.a(x))),
    "each batch": lambda: nn.Sequential(nn.Linear(4, 2), norm(2, track_running_stats=False)),
    "these arguments": lambda: Custom(lambda m, x: m.a(x).div(2, rounding_mode="floor")),
    "first argument": lambda: Custom(lambda m, x: 2 ** m.a(x)),
    "another type": lambda: Custom(lambda m, x: m.a(x).view(torch.int32)),
    r"layer '0' \(Linear\) has a forward hook": hooked,
    "constant in place": lambda: Custom(lambda m, x: m.a(x) + m.a.bias.mul_(2)),
    "width of its input is unknown": nn.ReLU,
    "disagrees with torch": lambda: Custom(lambda m, x: m.a(x) + torch.randn(4)),
}


@pytest.mark.parametrize("message", BAD)
def test_refusals(message):
    with pytest.raises(InputError, match=message):
        load_network(BAD[message]())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("make", [sequential, normalising])
def test_what_the_exporters_write(make, dynamo, tmp_path):
    if dynamo:
        pytest.importorskip("onnxscript", reason="torch's newer exporter needs onnxscript")
    module, path = make().eval(), tmp_path / "m.onnx"
    free = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    listed = {"keep_initializers_as_inputs": True, "do_constant_folding": False}
    for rows, options in [(1, {}), (5, listed), (2, free)]:
        torch.onnx.export(module, (torch.zeros(rows, 4),), path, dynamo=dynamo, **options)
        assert_agrees(load_network(path), module)
