# A table in mixed units. Its numeric columns are the features, unless `features` lists them.
data:
  path: data/customers.csv    # or .tsv, .parquet, or a folder of Parquet files
  id: customer_id             # not clustered, but copied beside the labels
  scale: standard             # years and euros then count alike
k: 2..12
output:
  path: results/table
  labels: recommended         # labels.parquet, in the order of the input
