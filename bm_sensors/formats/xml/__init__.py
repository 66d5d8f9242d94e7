"""XML and xacro, read with the file and line of every element."""
