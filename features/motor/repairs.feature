Feature: The first estimate of a repair
  When a claim comes in, this model says how many euros to set aside for it. It knows only the car's value, and
  the bills for like cars differ by about 40%.

  Background:
    Given the model "repair estimate"
    And the data "repairs"

  Scenario: Enough is set aside, and no more
    Then the total prediction should be within 3% of the total "bill"

  Scenario: It is as close as the car's value allows
    Then the WAPE should be below 42%
    And the Gamma deviance should be better than a constant guess's with 95% confidence

  Scenario: A dearer car costs more to repair
    When "car value" is increased by 10%
    Then the prediction should increase by between 5% and 10%

  Scenario: No estimate writes the car off
    Then the prediction should be at most 30% of the column "car value"
