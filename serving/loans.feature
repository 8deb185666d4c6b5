Feature: Loan approval as it is served
  The model passed its checks as a file. These scenarios hold the running service to the same answers,
  and see how it copes with bad requests and with load.

  Background:
    Given the service "loans api"
    And the data "applicants"

  Scenario: It answers as the training pipeline did
    Then the served features and predictions should match the golden set "release" within 0.000001

  Scenario: A malformed request does no harm
    When each input in turn is absent, null, of the wrong type or extreme
    Then the service should answer or refuse cleanly

  Scenario: An incomplete application gets no decision
    When each input in turn is absent
    Then the service should refuse cleanly

  Scenario: An applicant does not wait
    Then predicting 1 row should take less than 1 second at the 95th percentile with 4 clients at once
