@post-train
Feature: Reading digits
  The model reads handwritten digits of 8 by 8 pixels, which are centred and upright. It must cope with a page that
  lies a little crooked under the camera. It is not meant for digits that are off centre, or seen in a mirror.

  Background:
    Given the model "digit reader"
    And the data "handwriting"

  Scenario: It reads every digit
    Then the accuracy should be at least 85% in every "digit"

  Scenario: A crooked page does not matter
    When "image" is rotated by up to 5 degrees in 3 ways
    Then the prediction should not change for at least 95% of rows

  Scenario: Nor does a camera at an angle
    When "image" is shifted in perspective by 5%
    Then the prediction should not change for at least 95% of rows

  Scenario: Dim light and grain do little harm
    When "image" is 20% darker
    And "image" gets 5% noise
    Then the accuracy should not get worse by more than 3 percentage points
