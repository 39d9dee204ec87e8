"""Activations, and the other functions of one tensor's elements."""

import torch
from torch import nn

from torchspec.layers.builders import Builder, function, module

LAYERS: dict[str, Builder] = {
    "abs": function(torch.abs),
    "clamp": function(torch.clamp),
    "elu": module(nn.ELU),
    "exp": function(torch.exp),
    "gelu": module(nn.GELU),
    "hardsigmoid": module(nn.Hardsigmoid),
    "hardswish": module(nn.Hardswish),
    "hardtanh": module(nn.Hardtanh),
    "identity": module(nn.Identity),
    "leaky_relu": module(nn.LeakyReLU),
    "log": function(torch.log),
    "log_softmax": module(nn.LogSoftmax),
    "neg": function(torch.neg),
    "relu": module(nn.ReLU),
    "relu6": module(nn.ReLU6),
    "rsqrt": function(torch.rsqrt),
    "sigmoid": module(nn.Sigmoid),
    "silu": module(nn.SiLU),
    "softmax": module(nn.Softmax),
    "softplus": module(nn.Softplus),
    "sqrt": function(torch.sqrt),
    "tanh": module(nn.Tanh),
}
