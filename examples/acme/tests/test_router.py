import torch
from acme import Router


def test_a_batch_goes_to_one_expert():
    router = Router({"in": 6, "out": 2})
    assert router(torch.ones(3, 6)).equal(router.high(torch.ones(3, 6)))
