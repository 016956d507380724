"""Fine-tunes distilgpt2 through exact wires, and tests it on text and chips that it has not seen.

    python examples/language/fine_tune_gpt2.py TRAIN.txt TEST.txt

The model on the chip learns to give the exact model's predictions. Learning the text itself would
lower the perplexity with or without wires, and so would say nothing about them.
It needs the `torch` extra and `transformers`, which downloads the model.
"""

import argparse
import time
from pathlib import Path

import torch
from torch.nn import functional
from transformers import AutoModelForCausalLM, AutoTokenizer

import crossbar

MODEL = "distilbert/distilgpt2"
HARDWARE = {
    "tile.size": 128,
    "wire.r": 5.0,
    "cell.programming_sigma": 0.03,
    "dac.bits": 8,
    "adc.bits": 8,
    "layer.lm_head.mapping.digital": True,
}
WINDOW = 256
WINDOWS_A_STEP = 4
TEST_WINDOWS = 32
TEST_CHIPS = (1, 2, 3)
RATE = 2e-4


def windows_of(path, tokenizer):
    """A text's tokens, (windows, WINDOW)."""
    tokens = tokenizer(path.read_text("utf-8"), return_tensors="pt", verbose=False).input_ids[0]
    return tokens.unfold(0, WINDOW, WINDOW)


@torch.no_grad()
def perplexity(model, windows):
    losses = [model(each, labels=each).loss for each in windows.split(WINDOWS_A_STEP)]
    return float(torch.stack(losses).mean().exp())


def on_test_chips(analog, calibration, test):
    """The mean perplexity of chips whose seeds the training does not use."""
    crossbar.torch.calibrate(analog.eval(), calibration)
    found = [perplexity(crossbar.torch.reprogram(analog, seed=seed), test) for seed in TEST_CHIPS]
    print("  each chip:", ", ".join(f"{each:.2f}" for each in found))
    crossbar.torch.reprogram(analog, seed=0)
    return sum(found) / len(found)


def fine_tune(analog, exact, windows, steps):
    # Only the tiles go into training mode, so each step has a new chip and no dropout.
    for layer in crossbar.torch.layers(analog).values():
        layer.tiles.train()
    analog.transformer.wte.requires_grad_(False)
    optimiser = torch.optim.Adam([each for each in analog.parameters() if each.requires_grad])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, steps, pct_start=0.1)
    for step, batch in zip(range(steps), windows.split(WINDOWS_A_STEP), strict=False):
        start = time.perf_counter()
        with torch.no_grad():
            wanted = exact(batch).logits.flatten(0, 1).softmax(dim=1)
        loss = functional.cross_entropy(analog(batch).logits.flatten(0, 1), wanted)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(analog.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        print(
            f"  step {step + 1}: loss {loss:.3f}, {time.perf_counter() - start:.1f} s", flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    exact = AutoModelForCausalLM.from_pretrained(MODEL, use_cache=False).to(options.device).eval()
    training = windows_of(options.train, tokenizer).to(options.device)
    training = training[torch.randperm(len(training))]
    calibration = training[:WINDOWS_A_STEP]
    test = windows_of(options.test, tokenizer)[:TEST_WINDOWS].to(options.device)
    hardware = crossbar.Hardware().set(HARDWARE)
    analog = crossbar.torch.convert(exact, hardware, calibration=calibration, fresh_errors=True)

    ideal = perplexity(exact, test)
    print(f"exact model: perplexity {ideal:.2f}")
    before = on_test_chips(analog, calibration, test)
    print(f"on chips: {before:.2f}")
    fine_tune(analog, exact, training, options.steps)
    after = on_test_chips(analog, calibration, test)
    print(f"after fine-tuning: {after:.2f}, {(before - after) / (before - ideal):.0%} won back")


if __name__ == "__main__":
    main()
