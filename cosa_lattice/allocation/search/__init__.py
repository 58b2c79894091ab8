"""The methods that find a plan and a bound: greedy fits, and the models solved goal by goal."""
