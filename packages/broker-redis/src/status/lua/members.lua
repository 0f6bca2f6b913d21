-- Reads the processes of a deployment, and nothing else. Returns each as (id, ms left to live, summary).
return require('status/members').read()
