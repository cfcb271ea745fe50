"""What focus draws on the participant's page, the group's page and figures for a paper."""
