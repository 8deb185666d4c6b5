@pre-train
Feature: Days since the last purchase
  An input for a churn model. It counts calendar days where the shop is, in Berlin.

  Background:
    Given the transformation "days since last purchase"

  Scenario: Ordinary customers, one who bought today and one who never has
    Given these cases:
      | last purchase    | now              |
      | 2024-03-01 12:00 | 2024-03-11 12:00 |
      | 2024-03-11 08:00 | 2024-03-11 12:00 |
      |                  | 2024-03-11 12:00 |
    Then the result should be:
      | days |
      | 10   |
      | 0    |
      |      |

  Scenario: The day is the shop's, wherever the customer was
    Evening in New York is the next day in Berlin, and early morning in Tokyo the day before.

    Given these cases:
      | last purchase          | now                    |
      | 2024-03-10 20:00-04:00 | 2024-03-11 12:00+01:00 |
      | 2024-03-11 06:00+09:00 | 2024-03-11 12:00+01:00 |
    Then the result should be:
      | days |
      | 0    |
      | 1    |

  Scenario: Nobody has bought anything tomorrow
    Given these cases:
      | last purchase    | now              |
      | 2024-03-12 12:00 | 2024-03-11 12:00 |
    Then it should be refused with "future"
