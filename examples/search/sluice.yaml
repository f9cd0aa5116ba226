# The defaults will do. The instance is in instances/shop.yaml.
