"""The participant's page, made of each analysis's section."""
