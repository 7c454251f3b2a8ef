"""What %firstnan and %promote add to a pass of distilgpt2, which this downloads."""

import copy
import math

import torch
from transformers import AutoModelForCausalLM

import arrayviz as av
from arrayviz.trace.nans import first_nan_in_expression
from benchmarks.timing import duration, medians, print_table

TOKENS = 128


def row(title, text, names, tool=first_nan_in_expression, rounds=5):
    contenders = {"plain": lambda: eval(text, dict(names)), "watched": lambda: tool(text, names)}
    plain, watched = medians(contenders, rounds=rounds).values()
    return [title, duration(plain), duration(watched), f"{watched / plain:.2f}x"]


def main(tokens=TOKENS, rounds=5):
    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
    spoilt = copy.deepcopy(model)
    spoilt.transformer.h[3].mlp.c_fc.weight.data[5, 7] = math.nan
    ids = torch.randint(50_000, (1, tokens), generator=torch.Generator().manual_seed(0))
    names = {"model": model, "spoilt": spoilt, "ids": ids}
    with torch.no_grad():
        rows = [
            row("%firstnan, forward", "model(ids)", names, rounds=rounds),
            row("%firstnan, a NaN in the fourth block", "spoilt(ids)", names, rounds=rounds),
        ]
        with torch.autocast("cpu"):
            rows.append(
                row("%promote, autocast", "model(ids)", names, av.promotion, min(rounds, 2))
            )
    step = "model(ids, labels=ids).loss.backward()"
    rows.append(row("%firstnan, forward and backward", step, names, rounds=min(rounds, 3)))
    print_table(f"distilgpt2 on {tokens} tokens", ["", "plain", "watched", "ratio"], rows)


if __name__ == "__main__":
    main()
