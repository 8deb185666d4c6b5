Feature: Negation in DistilBERT
  CheckList (Ribeiro et al., 2020) found that this model mostly copes with a plain "not", and never with one that
  comes at the end of the sentence. Both scenarios are expected to fail, the second in every row.

  Background:
    Given the model "distilbert"

  Scenario: A plain negation of a complaint is no complaint
    Given cases in "text" from the template "{opening} {thing} {negation} {bad}.":
      | opening | thing   | negation | bad        |
      | The     | meal    | is not   | awful      |
      | That    | room    | isn't    | bad        |
      | This    | waiter  | was not  | dreadful   |
      |         | hotel   |          | poor       |
      |         | menu    |          | nasty      |
      |         | service |          | annoying   |
      |         | table   |          | horrible   |
      |         |         |          | unpleasant |
      |         |         |          | weird      |
      |         |         |          | difficult  |
      |         |         |          | boring     |
      |         |         |          | lousy      |
    And a sample of 300 rows
    Then the prediction should be "POSITIVE"

  Scenario: A fear that did not come true is no complaint
    Given cases in "text" from the template "I expected the {thing} to be {bad}, but it {negation}.":
      | thing   | negation | bad      |
      | meal    | was not  | awful    |
      | room    | wasn't   | bad      |
      | hotel   |          | dreadful |
      | menu    |          | poor     |
      | service |          | nasty    |
      |         |          | horrible |
    Then the prediction should be "POSITIVE"
