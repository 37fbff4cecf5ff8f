// Fits a dense autoencoder: standardising, the epochs, and when to stop.
#pragma once

#include "methods/autoencoder/trainer.h"

namespace dimfold {

struct AutoencoderOptions {
  std::vector<Index> widths;  // of the encoder's layers, ending with the code
  Activation activation = Activation::relu;
  bool scale = false;     // each column by its own deviation, not all by one number
  bool may_round = true;  // see Layer
  Index max_epochs = 1, batch_size = 256;
  double learning_rate = 1e-3, noise = 0;
  Index held_out = 0;  // rows that only judge the fit; with none, the training loss does
  // Stop after this many rounds without a gain of `tol`. 0 runs every epoch at a constant rate.
  Index patience = 0;
  double tol = 0;
  std::uint64_t seed = 0;
};

struct AutoencoderFit {
  NetworkWeights weights;  // for (x - mean) / scale
  Vector mean, scale;      // the scale is 0 where there is no spread
  // By epoch, as shares of the standardised data's variance.
  std::vector<double> losses, held_out_losses;
  Index best_epoch = 0;  // that of the weights, from 1
  bool converged = true;
};

// x must not be adjusted. Divergence raises std::invalid_argument.
AutoencoderFit fit_autoencoder(const View& x, const AutoencoderOptions& options);

}  // namespace dimfold
