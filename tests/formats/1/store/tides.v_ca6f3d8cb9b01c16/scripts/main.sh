#!/bin/sh
echo high | tee output/tide.txt
