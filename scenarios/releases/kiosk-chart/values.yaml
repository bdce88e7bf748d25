currency: EUR
language: en
