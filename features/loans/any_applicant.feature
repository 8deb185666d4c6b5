Feature: Loan approval for any applicant
  The next applicant is not among the test rows. These rules are proved from the model's trees,
  for every income and debt ratio within the ranges of the data.

  Background:
    Given the model "loan approval"
    And the data "applicants"
    And any possible row

  Scenario: More income never hurts anyone
    When "income" rises through its whole range
    Then the probability of "approved" should not decrease

  Scenario: More debt never helps anyone
    When "debt ratio" rises through its whole range
    Then the probability of "approved" should not increase
