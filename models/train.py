"""Train every example model."""

from models import ARTIFACTS, census, demand, digits, houses, iris, loans, motor, search, titanic


def main() -> None:
    ARTIFACTS.mkdir(exist_ok=True)
    for example in houses, titanic, loans, motor, census, demand, search, iris, digits:
        example.train()
        print(f"Trained {example.__name__}")


if __name__ == "__main__":
    main()
