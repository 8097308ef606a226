"""Models of the kinds that people draw. Each function gives a loss, before backward."""

import numpy as np

import autograd_mini as am
from autograd_mini import nn

TOKENS = 5000


def batch(*shape):
    am.manual_seed(0)
    ids = np.random.default_rng(0).integers(TOKENS, size=shape)
    ids.flat[0] = 4996
    return am.Tensor(ids, name="tokens"), am.Tensor(ids.ravel() % 10, name="labels")


class Attention(nn.Module):
    def __init__(self, width, heads):
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.join = nn.Linear(width, width)

    def forward(self, x):
        count, length, _ = x.shape
        q, k, v = self.qkv(x).reshape(count, length, 3, self.heads, -1).transpose(2, 0, 3, 1, 4)
        scores = q @ k.mT * q.shape[-1] ** -0.5
        weights = am.softmax(np.where(np.tri(length, dtype=bool), scores, -np.inf))
        return self.join((weights @ v).swapaxes(1, 2).reshape(x.shape))


class Block(nn.Module):
    def __init__(self, width):
        self.norm1 = nn.LayerNorm(width)
        self.attention = Attention(width, heads=4)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class Transformer(nn.Module):
    def __init__(self, blocks, width, length):
        self.embedding = nn.Embedding(TOKENS, width)
        self.positions = nn.Parameter(nn.init.normal((length, width)), dtype=np.float32)
        self.blocks = nn.Sequential(*(Block(width) for _ in range(blocks)))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, 10)

    def forward(self, tokens):
        return self.head(self.norm(self.blocks(self.embedding(tokens) + self.positions)))


def transformer(blocks=12, width=128, length=64):
    tokens, labels = batch(8, length)
    logits = Transformer(blocks, width, length)(tokens)
    return am.cross_entropy(logits.reshape(-1, 10), labels)


class LSTM(nn.Module):
    def __init__(self, width):
        self.from_input = nn.Linear(width, 4 * width)
        self.from_state = nn.Linear(width, 4 * width, bias=False)

    def forward(self, xs):
        h = c = np.zeros(xs.shape[1:], np.float32)
        states = []
        for x in xs:
            gates = self.from_input(x) + self.from_state(h)
            i, f, g, o = np.split(gates, 4, axis=1)
            c = am.sigmoid(f) * c + am.sigmoid(i) * np.tanh(g)
            h = am.sigmoid(o) * np.tanh(c)
            states.append(h)
        return np.stack(states)


def lstm(steps=200, width=64):
    tokens, labels = batch(steps, 16)
    model = nn.Sequential(nn.Embedding(TOKENS, width), LSTM(width), nn.Linear(width, 10))
    return am.cross_entropy(model(tokens).reshape(-1, 10), labels)


class Spread(nn.Module):
    """Divides each row by its deviation, whose slope is infinite where a row is constant."""

    def forward(self, x):
        variance = np.square(x - x.mean(1, keepdims=True)).mean(1, keepdims=True)
        return (x + 1) / (np.sqrt(variance) + 1)


def with_a_root_at_zero(rows=6):
    am.manual_seed(0)
    inputs = np.random.default_rng(0).random((rows, 20), np.float32)
    inputs[2] = 0
    block = nn.Sequential(nn.Linear(20, 20, bias=False), nn.Tanh(), Spread())
    model = nn.Sequential(block, nn.Linear(20, 10))
    return am.cross_entropy(model(am.Tensor(inputs, name="inputs")), np.arange(rows) % 10)
