"""What is known of each sample and each variant, in the order of a .fam and a .bim."""

SAMPLE_COLUMNS = ("FID", "IID", "father", "mother", "sex", "phenotype")
VARIANT_COLUMNS = ("chromosome", "id", "cm", "position", "a1", "a2")
