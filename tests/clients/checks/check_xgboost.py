"""XGBoost's training error, predictions and SHAP values on the device against those on the CPU."""

import sys

import numpy as np
import xgboost

ROUNDS = 10
# The two sketch their bins differently, so they grow slightly different trees.
TRAINING_TOLERANCE = 0.02
TOLERANCE = 1e-4


def main(case: str) -> None:
    random = np.random.default_rng(1)
    features = random.normal(size=(4000, 10))
    labels = features[:, 0] * features[:, 1] + np.sin(features[:, 2])

    def train(device: str) -> xgboost.Booster:
        parameters = {"device": device, "max_depth": 4}
        return xgboost.train(parameters, xgboost.DMatrix(features, labels), ROUNDS)

    def predict(model: xgboost.Booster, device: str, rows: int) -> np.ndarray:
        model.set_param({"device": device})
        values = model.predict(xgboost.DMatrix(features[:rows]), pred_contribs=case == "shap")
        return np.asarray(values)

    model = train("cpu")
    difference = np.abs(predict(model, "cuda", 300) - predict(model, "cpu", 300)).max()
    if not difference < TOLERANCE:
        sys.exit(f"the values differ by {difference}")
    if case == "train":
        own, ours = (
            np.std(predict(it, "cpu", len(labels)) - labels) for it in (model, train("cuda"))
        )
        if not abs(ours / own - 1) < TRAINING_TOLERANCE:
            sys.exit(f"the training error is {ours}, and {own} on the CPU")
    print(f"result: values within {difference:.1e}")


if __name__ == "__main__":
    main(sys.argv[1])
