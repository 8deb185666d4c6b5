Feature: House prices
  The model estimates the median price of a home in a district of Boston, in thousands of 1970s dollars.
  It learned from 379 districts and is checked on the 127 others. It knows nothing of single homes.

  Background:
    Given the model "house prices"
    And the data "districts"

  Scenario: One more room does not lower the price
    Some central districts have small homes and high prices, so this need not hold everywhere.

    When we add a room
    Then the price should not fall in at least 90% of districts
    And the average price should rise

  Scenario: Crowded schools lower the price
    When "pupils per teacher" is increased by 2
    Then the prediction should decrease on average

  Scenario: Estimates are prices that a home could have
    Then the prediction should be between 4 and 55

  Scenario: Estimates are near the actual price
    Then the prediction should match "actual price" within 25% for at least 80% of rows

  Scenario: A small error in counting rooms hardly matters
    When "rooms per dwelling" gets 5% noise
    Then the prediction should not change by more than 5% for at least 90% of rows

  Scenario Outline: <what> lowers the price
    When "<column>" is set to <worse>
    Then the prediction should decrease by at least <loss> on average
    When "<column>" is set to <better>
    Then the prediction should increase by at least <gain> on average

    Examples:
      | what             | column | worse | loss | better | gain |
      | Crime            | crim   | 15    | 0.2  | 0.1    | 0.3  |
      | Polluted air     | nox    | 0.75  | 0.3  | 0.45   | 0.5  |
      | Property tax     | tax    | 650   | 0.2  | 250    | 0.3  |
      | Old housing      | age    | 95    | 0.8  | 30     | 0.8  |
      | Distance to work | dis    | 8     | 0.2  | 2      | 0.35 |

  Scenario Outline: <what> adds to the price
    When "<column>" is set to <value>
    Then the prediction should increase by at least <gain> on average

    Examples:
      | what            | column | value | gain |
      | The river       | chas   | 1     | 0.6  |
      | Little industry | indus  | 3     | 0.3  |
      | Large plots     | zn     | 60    | 0.15 |

  Scenario: Poor access to the highways lowers the price
    When "rad" is set to 2
    Then the prediction should decrease by at least 0.15 on average
