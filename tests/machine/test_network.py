"""The free energy and the conditionals follow from the energy, and that from the textbook's sum."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import boltztune as bt
from tests.models import tiny

SIZES = 3, 2, 3, 2


@pytest.fixture(scope="module")
def machine():
    dbm = tiny.random_model(bt.DBM, SIZES)
    states = np.split(tiny.bit_rows(sum(SIZES)), np.cumsum(SIZES)[:-1], axis=1)
    return dbm.fitted_.network, states, tiny.log_weight(dbm, states)


def agreeing(states, row, layers):
    """Return a mask of the joint states that equal one of them in these layers."""
    return np.all([(states[layer] == states[layer][row]).all(1) for layer in layers], axis=0)


def test_the_energy(machine):
    network, states, log_weights = machine
    np.testing.assert_allclose(network.energy(states), -log_weights)


@pytest.mark.parametrize("kept", [range(0, 4, 2), range(1, 4, 2)])
def test_the_free_energy_sums_the_other_layers_out(machine, kept):
    network, states, log_weights = machine
    expected = [-logsumexp(log_weights[agreeing(states, row, kept)]) for row in range(1024)]
    np.testing.assert_allclose(network.free_energy(states, kept), expected, atol=1e-12)


@pytest.mark.parametrize("layer", range(4))
def test_a_conditional_is_the_mean_given_all_other_layers(machine, layer):
    network, states, log_weights = machine
    masks = (agreeing(states, row, set(range(4)) - {layer}) for row in range(1024))
    expected = [softmax(log_weights[mask]) @ states[layer][mask] for mask in masks]
    np.testing.assert_allclose(network.conditional(states, layer), expected)
