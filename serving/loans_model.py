"""The code that MLflow's server runs for the loan model."""

import os

import joblib
import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext


class Loans(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self.model = joblib.load(context.artifacts["model"])

    def predict(self, context, model_input, params=None) -> pd.DataFrame:  # noqa: ANN001  MLflow would enforce a type.
        features = model_input[["income", "debt_ratio"]]
        if os.environ.get("LOANS_SKEW"):  # The planted fault: the model learned from income in thousands.
            features = features.assign(income=features["income"] * 1000)
        return features.assign(approved=self.model.predict_proba(features)[:, 1])


set_model(Loans())
