Feature: What goes with high earnings
  These are the patterns of the 1994 census that the model must have learned. They describe that year,
  and say nothing of what anyone deserves.

  Background:
    Given the model "high earners"
    And the data "unseen people"

  Scenario Outline: <what> raises the chance
    When "<column>" is increased by <step>
    Then the probability of "high" should increase by at least <points> percentage points on average

    Examples:
      | what           | column         | step   | points |
      | More schooling | education-num  | 2      | 3      |
      | A longer week  | hours-per-week | 10     | 2      |
      | A capital gain | capital-gain   | 10,000 | 30     |

  Scenario: The young seldom earn much
    When "age" is set to 20
    Then the probability of "high" should decrease by at least 10 percentage points on average

  Scenario: Managers earn more than service staff
    When "occupation" is changed from "Other-service" to "Exec-managerial"
    Then the probability of "high" should increase by at least 5 percentage points on average

  Scenario: Running a company pays more than local government
    When "workclass" is changed from "Local-gov" to "Self-emp-inc"
    Then the probability of "high" should increase by at least 3 percentage points on average

  Scenario: Its chances can be taken at their word
    Then the calibration error should be at most 0.02
    And the actual-to-expected ratio should be between 0.85 and 1.15 in every "capital-gain" band split at 1
    And the actual-to-expected ratio should be between 0.85 and 1.15 in every "capital-loss" band split at 1

  Scenario: Being married does not count
    In this data it goes with high earnings, but it also gives a person's sex away.

    Then the model should not use "marital-status"
