# Run in an empty folder, with a copy of models/ beside it.
set -e
python -c "
import numpy as np
x = np.linspace(-1, 1, 20).round(2)
np.savetxt('x.csv', x, '%g')
np.savetxt('y.csv', x > 0, '%d')
np.savez('w.npz', W1=[[2.0]])"
echo 1,1,-1 >probe.csv
python -m crossbar import w.npz --rows inputs -o logit.npz
python -m crossbar train hopfield ../models/three-neurons.csv -o hopfield.npz
python -m crossbar sweep logit.npz x.csv --targets y.csv --chips 2 --workers 1 -o logit
python -m crossbar sweep hopfield.npz probe.csv --hardware realistic --chips 1 --workers 1 \
  --vary amplifier.bandwidth=1g,2meg --timeout 1e-9 -o timeouts
rm -r w.npz */report*
